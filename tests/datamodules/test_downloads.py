import hashlib
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from alignlab.datamodules import downloads, modelnet
from alignlab.datamodules.downloads import DataPlaces, Download
from tests.forked import use_mirrors
from tests.systems import needs_posix

NOISY = "experiment=modelnet_noisy"


@pytest.fixture
def archive(write_modelnet, tmp_path):
    write_modelnet(tmp_path / "packed/modelnet40_ply_hdf5_2048")
    (tmp_path / "served").mkdir()
    shutil.make_archive(tmp_path / "served/shapes", "zip", tmp_path / "packed")
    return tmp_path / "served/shapes.zip"


@pytest.fixture
def mirrors(archive, monkeypatch):
    """Points ModelNet's downloads at files on a loopback server."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=archive.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def use(*names, checksum=None):
            checksum = "sha256:" + (checksum or hashlib.sha256(archive.read_bytes()).hexdigest())
            found = [Download(f"http://127.0.0.1:{server.server_port}/{name}", checksum) for name in names]
            monkeypatch.setattr(modelnet, "DOWNLOADS", found)

        yield use
        server.shutdown()


def test_a_missing_dataset_comes_from_the_first_mirror_that_works_and_only_once(dataset, mirrors, archive):
    mirrors("gone.zip", "shapes.zip")
    assert dataset(NOISY, download=True).test_size() == 40
    archive.unlink()
    assert dataset(NOISY, download=True).test_size() == 40


def test_a_wrong_checksum_keeps_nothing_and_says_what_to_put_where(dataset, mirrors, tmp_path):
    mirrors("shapes.zip", checksum="0" * 64)
    with pytest.raises(FileNotFoundError, match=r"checksum is wrong.*put modelnet40_ply_hdf5_2048.*data.modelnet40$"):
        dataset(NOISY, download=True).test_size()
    assert not [file for file in (tmp_path / "data").rglob("*") if file.is_file() and file.stat().st_size]


def test_a_users_file_with_the_name_of_the_download_is_kept(dataset, mirrors, tmp_path, caplog):
    mirrors("shapes.zip")
    (home := tmp_path / "data/modelnet40").mkdir(parents=True)
    with zipfile.ZipFile(home / "shapes.zip", "w") as own:
        own.writestr("notes.txt", "mine")
    assert dataset(NOISY, download=True).test_size() == 40
    assert zipfile.Path(home / "shapes.1.zip", "notes.txt").read_text() == "mine"
    assert "shapes.1.zip" in caplog.text


def test_a_read_only_data_folder_sends_the_download_to_the_cache(dataset, mirrors, tmp_path, monkeypatch):
    mirrors("shapes.zip")
    # File modes do not bind root, as whom tests may run.
    monkeypatch.setattr(downloads, "_can_write_in", lambda folder: False)
    assert dataset(NOISY, download=True).test_size() == 40
    assert not (tmp_path / "data").exists()


def test_a_truncated_archive_is_named_and_leaves_no_half_copy(dataset, archive, tmp_path):
    archive.write_bytes(archive.read_bytes()[:-500])
    with pytest.raises(ValueError, match=r"shapes\.zip cannot be unpacked"):
        dataset(NOISY, f"data.places.root={archive}").test_size()
    assert not [path for path in (tmp_path / "cache/unpacked").iterdir() if path.is_dir()]


def test_archive_members_cannot_leave_their_folder(dataset, archive, tmp_path):
    with zipfile.ZipFile(archive, "a") as zipped:
        zipped.writestr("../../escaped.txt", "")
    assert dataset(NOISY, f"data.places.root={archive}").test_size() == 40
    assert not (tmp_path / "cache/escaped.txt").exists()


@pytest.fixture(params=["this Python", "a Python without extraction filters"])
def unpack_tar(request, tmp_path, monkeypatch):
    """Packs members, each given as its attributes, and returns the folder that they unpack to."""
    if request.param != "this Python":
        extract_all = tarfile.TarFile.extractall
        monkeypatch.delattr(tarfile, "data_filter", raising=False)
        monkeypatch.setattr(tarfile.TarFile, "extraction_filter", staticmethod(lambda member, _: member), raising=False)
        monkeypatch.setattr(tarfile.TarFile, "extractall", lambda self, path: extract_all(self, path))

    def unpack(*members):
        with tarfile.open(tmp_path / "packed.tar.gz", "w:gz") as tarred:
            for attributes in members:
                member = tarfile.TarInfo()
                for name, value in attributes.items():
                    setattr(member, name, value)
                tarred.addfile(member)
        places = DataPlaces(str(tmp_path / "data"), str(tmp_path / "cache"), root=str(tmp_path / "packed.tar.gz"))
        return places.locate("any", lambda place: place if place.is_dir() else None, (), "anything")

    return unpack


@needs_posix
def test_a_tar_unpacks_with_its_links_but_not_its_owners_or_special_permissions(unpack_tar, tmp_path):
    folder = unpack_tar(
        {"name": "/set/a.txt", "mode": 0o4777, "uid": 1234},
        {"name": "set/b.txt", "type": tarfile.SYMTYPE, "linkname": "a.txt"},
    )
    facts = (folder / "set/b.txt").stat()
    assert (facts.st_uid, facts.st_mode & 0o7022) == (tmp_path.stat().st_uid, 0)


@pytest.mark.parametrize(
    "members",
    [
        [{"name": "../../escaped.txt"}],
        [{"name": "up", "type": tarfile.SYMTYPE, "linkname": "../.."}, {"name": "up/escaped.txt"}],
        [{"name": "escaped.txt", "type": tarfile.LNKTYPE, "linkname": "../../../packed.tar.gz"}],
        [{"name": "escaped.txt", "type": tarfile.LNKTYPE, "linkname": "not in the archive"}],
        [{"name": "escaped.txt", "type": tarfile.FIFOTYPE}],
    ],
    ids=["name", "symbolic link", "hard link", "broken link", "pipe"],
)
def test_a_tar_that_would_leave_its_folder_or_make_a_special_file_is_refused(unpack_tar, members, tmp_path):
    with pytest.raises(ValueError, match="cannot be unpacked"):
        unpack_tar(*members)
    assert not list(tmp_path.rglob("escaped.txt"))


@pytest.mark.parametrize("step", ["download", "unpacking"])
def test_a_fetch_that_is_cut_short_is_simply_made_again(dataset, mirrors, archive, cut_short, tmp_path, step):
    mirrors("shapes.zip")
    if step == "unpacking":
        (tmp_path / "data/modelnet40").mkdir(parents=True)
        shutil.copy(archive, tmp_path / "data/modelnet40")
    cut_short(archive.stat().st_size // 4, *job(tmp_path, "run"))
    assert dataset(NOISY, download=True).test_size() == 40


def test_jobs_that_share_a_cache_download_and_unpack_once(mirrors, fork, tmp_path, monkeypatch):
    requests = []
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_request", lambda handler, *_: requests.append(handler.path))
    mirrors("shapes.zip")
    jobs = [fork(*job(tmp_path, name)) for name in "ab"]
    assert [finish()[0] for finish in jobs] == [0, 0]
    assert requests == ["/shapes.zip"]
    assert len([path for path in (tmp_path / "cache/unpacked").iterdir() if path.is_dir()]) == 1


def job(folder, name):
    """A command that needs ModelNet, and what points its process at the same mirrors."""
    places = [f"data_dir={folder / 'data'}", f"cache_dir={folder / 'cache'}", f"output_dir={folder / name}"]
    return ["run", NOISY, "model=icp", "data.test_pairs=1", *places], (use_mirrors, modelnet.DOWNLOADS)
