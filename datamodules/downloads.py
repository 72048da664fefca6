"""Finding a dataset where the user put it, or else fetching it."""

import hashlib
import logging
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from alignlab.core.errors import InputError, MissingDataError
from alignlab.core.files import NO_ROOM, back_up, writing

Copy = TypeVar("Copy")

_ARCHIVE_ENDINGS = (".zip", ".tar.gz", ".tgz", ".tar")
_MOST_UNPACKED_BYTES = 100 * 2**30


@dataclass(frozen=True)
class Download:
    """An archive's address, and its checksum as `sha256:...` or `md5:...` where one is published."""

    url: str
    checksum: str | None

    @property
    def file_name(self) -> str:
        return self.url.rsplit("/", 1)[-1]


class DatasetNotFoundError(MissingDataError):
    """Also says, for `alignlab data`, which dataset it is, what belongs in its folder and where that comes from."""

    name: str
    wanted: str
    addresses: list[str]


@dataclass(frozen=True)
class DataPlaces:
    """Where datasets live.

    Attributes:
        data_dir: Holds one folder a dataset. It may be read-only.
        cache_dir: Takes unpacked archives, and downloads when `data_dir` cannot.
        root: One particular copy, as a folder or a file, to read instead of searching.
        download: Whether a missing dataset may be fetched.
    """

    data_dir: str
    cache_dir: str
    root: str | None = None
    download: bool = True

    def locate(
        self, name: str, find: Callable[[Path], Copy | None], downloads: Sequence[Download], wanted: str
    ) -> Copy:
        """The dataset's first copy that `find` recognises.

        Args:
            name: The dataset's folder under `data_dir`.
            find: Looks under a folder, or at a file, and returns what it found or None.
            downloads: Mirrors, tried in order.
            wanted: What the user should put in place, to complete "put ... in FOLDER".
        """
        if self.root is not None:
            root = Path(str(self.root)).expanduser()
            if not root.exists():
                raise MissingDataError(f"data.places.root={root} does not exist")
            found = self._search(root, find)
            if found is None:
                raise MissingDataError(f"data.places.root={root} does not hold {wanted}")
            return found

        home, spare = Path(self.data_dir) / name, Path(self.cache_dir) / "data" / name
        # The dataset may also lie in `data_dir` itself, under the name that its archive has or unpacks to.
        names = {name, *(download.file_name.split(".")[0].lower() for download in downloads)}
        loose = [place for place in sorted(Path(self.data_dir).glob("*")) if place.name.split(".")[0].lower() in names]
        for place in dict.fromkeys([home, *loose, spare]):
            if (found := self._search(place, find)) is not None:
                return found
        failures = []
        for download in downloads if self.download else ():
            folder = home if _can_write_in(home) else spare
            try:
                archive = _fetch(download, folder)
            except (OSError, ValueError) as error:
                if isinstance(error, OSError) and error.errno in NO_ROOM:
                    raise OSError(f"{name} was not downloaded to {folder}: {error.strerror}") from error
                cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
                failures.append(f"{download.url}: {cause}")
                continue
            if (found := self._search(archive, find)) is not None:
                return found
        if failures:
            origin = f"the download failed ({'; '.join(failures)})"
        else:
            origin = f"it comes from {downloads[0].url}" if downloads else "it cannot be downloaded"
        missing = DatasetNotFoundError(f"{name} is missing and {origin}; put {wanted} in {home}")
        missing.name, missing.wanted, missing.addresses = name, wanted, [download.url for download in downloads]
        raise missing

    def _search(self, place: Path, find: Callable[[Path], Copy | None]) -> Copy | None:
        if not place.exists():
            return None
        if (found := find(place)) is not None:
            return found
        for archive in sorted(place.iterdir()) if place.is_dir() else [place]:
            is_archive = archive.name.lower().endswith(_ARCHIVE_ENDINGS) and not archive.name.startswith(".")
            if is_archive and (found := find(self._unpacked(archive))) is not None:
                return found
        return None

    def _unpacked(self, archive: Path) -> Path:
        """The archive's contents in the cache, which appear whole or not at all."""
        folder = Path(self.cache_dir) / "unpacked" / f"{archive.name}-{fingerprint([archive])}"
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                scratch = folder.with_name(f".{folder.name}")
                shutil.rmtree(scratch, ignore_errors=True)
                try:
                    with writing(folder):
                        _unpack(archive, scratch)
                    scratch.rename(folder)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
        return folder


def find_npz_files(place: Path) -> dict[str, Path] | None:
    """For `DataPlaces.locate`: a folder's `.npz` files, or one such file, by name."""
    files = sorted(place.glob("[!.]*.npz")) if place.is_dir() else [place]
    return {file.stem: file for file in files if file.suffix == ".npz"} or None


def fingerprint(files: Sequence[Path]) -> str:
    """Tells one set of files from another, or from itself after an edit, without reading them."""
    facts = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _can_write_in(folder: Path) -> bool:
    return os.access(next(place for place in (folder, *folder.absolute().parents) if place.exists()), os.W_OK)


def _fetch(download: Download, folder: Path) -> Path:
    import pooch

    folder.mkdir(parents=True, exist_ok=True)
    # Jobs of one sweep would otherwise each fetch a copy.
    with FileLock(folder / ".download.lock"):
        file = folder / download.file_name
        # pooch would replace a file of this name that has other contents.
        if file.is_file() and not pooch.hashes.hash_matches(file, download.checksum):
            logging.getLogger(__name__).warning("%s is not the download, and is kept as %s", file, back_up(file))
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=30)
        return Path(pooch.retrieve(download.url, download.checksum, download.file_name, folder, downloader=downloader))


def _unpack(archive: Path, folder: Path) -> None:
    """Both extractors keep members with `..` or absolute names inside the folder."""
    folder.mkdir()
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                _check_size(archive, sum(member.file_size for member in zipped.infolist()))
                zipped.extractall(folder)
        else:
            with tarfile.open(archive) as tarred:
                _check_size(archive, sum(member.size for member in tarred.getmembers()))
                _confine(tarred)
                tarred.extractall(folder)
    except (zipfile.BadZipFile, tarfile.TarError, KeyError, EOFError, zlib.error) as error:
        raise InputError(f"{archive} cannot be unpacked ({error}); delete or replace it") from error


def _confine(tarred: tarfile.TarFile) -> None:
    """Keep extraction inside its folder, and from making devices or taking the archive's owners and permissions."""
    if hasattr(tarfile, "data_filter"):
        tarred.extraction_filter = tarfile.data_filter
        return
    # Python has that filter from 3.11.4. If every name and every link leads downwards, no chain of them leads out.
    for member in tarred.getmembers():
        member.name = member.name.lstrip("/")
        if any(path.anchor or ".." in path.parts for path in (Path(member.name), Path(member.linkname))):
            raise tarfile.TarError(f"{member.name!r} may lead outside its folder")
        if member.isdev():
            raise tarfile.TarError(f"{member.name!r} is a special file")
        member.mode = 0o755 if member.isdir() else 0o644
        member.uid, member.gid, member.uname, member.gname = -1, -1, "", ""


def _check_size(archive: Path, size: int) -> None:
    if size > _MOST_UNPACKED_BYTES:
        raise InputError(f"{archive} unpacks to over {_MOST_UNPACKED_BYTES // 2**30} GiB; unpack it yourself")
