"""`alignlab.register_pairs`: many registrations, on all cores."""

import json
import logging
import os
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
import pandas as pd

from alignlab.api.clouds import CloudLike, FilePath, MatrixLike
from alignlab.api.registration import RegistrationJob, Scale
from alignlab.core.checks import whole_or_none
from alignlab.core.errors import InputError, as_cause
from alignlab.core.files import from_home, real_path, writing
from alignlab.core.processes import KILLED, processes_worth_starting, surviving_calls
from alignlab.core.progress import progress_bar
from alignlab.core.registration import FreeDirection, Registration
from alignlab.io.descriptor_cache import cache_folder
from alignlab.io.destinations import check_destinations
from alignlab.io.finished_pairs import FinishedPairs, solver_version
from alignlab.io.pair_lists import read_pair_list
from alignlab.io.wording import counted
from alignlab.reports.tables import write_csv

ERROR = "error"
_ROLES = ("source", "target")
_FIRST_COLUMNS = ("verdict", "confidence", "overlap", "residual", "scale", "reason")
_MATRIX_COLUMNS = [f"m{row}{column}" for row in range(4) for column in range(4)]
# Pairs go in rounds, between which the clouds that no later pair needs are deleted from the disk.
_ROUND_PAIRS_PER_PROCESS = 64
_CLOUDS_KEPT_PER_PROCESS = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Input:
    """A cloud as it was given, what to call it, and the folder that a relative path starts from."""

    given: CloudLike
    name: str
    folder: Path = field(default_factory=Path.cwd)

    @property
    def identity(self) -> Hashable:
        return real_path(self.given) if isinstance(self.given, Path) else id(self.given)


# A cloud for a worker: as it was given, or the file in which it lies prepared, or why it cannot be used.
_Supply = _Input | Path | InputError


def register_pairs(
    pairs: FilePath | Iterable[Sequence[CloudLike]],
    method: FilePath = "auto",
    refine: bool = True,
    init: MatrixLike | None = None,
    seed: int = 0,
    scale: Scale = None,
    *,
    level: bool = False,
    colour: bool = True,
    range: Any = None,
    config_dir: FilePath | None = None,
    output: FilePath | None = None,
    processes: int | None = None,
    encoding: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """What `register` gives for each pair, with the same settings, in a table with one row a pair.

    The columns are `source`, `target` and the attributes of `register`'s result. A cloud that cannot be used gives its
    own rows the verdict `error`, with the cause as the `reason`. A run that is killed goes on from the pairs of files
    that it finished.

    Args:
        pairs: A table's file or a data frame, with the columns `source` and `target`; or pairs of anything that
            `register` takes. A file or an object that is in several pairs is read and prepared once.
        output: A CSV file to write the table to.
        processes: How many pairs run at once. By default one a core, from 8 pairs up; a network has its own threads.
        encoding: That of the table's file, if it is neither Unicode nor Windows-1252.
        progress: Whether a long run shows its progress on standard error.
    """
    processes = whole_or_none("the number of processes", processes)
    if not isinstance(method, str | PathLike):
        raise InputError("register_pairs takes a method's name or path; give a solver object to register, pair by pair")
    job = RegistrationJob(
        method, refine, init, seed, scale, level=level, colour=colour, range=range, config_dir=config_dir
    )
    listed = _from_file(from_home(pairs), encoding) if isinstance(pairs, str | PathLike) else _from_items(pairs)
    if output is not None:
        clouds = {cloud.given for pair in listed for cloud in pair if isinstance(cloud.given, Path)}
        _check_output(Path(output), [pairs, init, method, *clouds])
    processes = max(
        1, min(processes or (1 if job.uses_network else processes_worth_starting(len(listed))), len(listed))
    )

    finished = FinishedPairs(cache_folder(), solver_version())
    settings = [_stamp(from_home(method)) or _stamp(from_home(method) / "model.ckpt") or str(method), *job.settings]
    keys = [_key(pair, settings) for pair in listed]
    outcomes: dict[int, Registration | InputError] = {
        number: _restored(finished[key]) for number, key in enumerate(keys) if key and key in finished
    }
    if outcomes:
        logger.warning("going on from %s that an earlier run had finished", counted(len(outcomes), "pair"))
    left = [number for number, _ in enumerate(listed) if number not in outcomes]
    running = _outcomes(job, [listed[number] for number in left], processes)
    for place, outcome in progress_bar("registering", "pair", progress, running, len(left)):
        outcomes[left[place]] = outcome
        if (key := keys[left[place]]) and isinstance(outcome, Registration):
            finished[key] = json.loads(json.dumps(asdict(outcome), default=lambda value: value.tolist()))
    rows = [
        {"source": source.name, "target": target.name, **_row(outcomes[number])}
        for number, (source, target) in enumerate(listed)
    ]
    table = pd.DataFrame(rows, columns=list(dict.fromkeys([*_ROLES, *_FIRST_COLUMNS, *_row(KILLED)])))
    if output is not None:
        write_csv(_flattened(table), Path(output))
    finished.clear()
    return table


def _key(pair: Sequence[_Input], settings: Sequence[Any]) -> str | None:
    """All that a pair's result depends on; None unless both clouds are files."""
    stamps = [_stamp(cloud.given) if isinstance(cloud.given, Path) else None for cloud in pair]
    return repr([*stamps, *settings]) if all(stamps) else None


def _stamp(path: Path) -> tuple[str, int, int, int] | None:
    """Differs once the file has changed; None if there is no such file."""
    with suppress(OSError, ValueError):
        if (file := real_path(path)).is_file():
            status = file.stat()
            return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def _restored(values: dict[str, Any]) -> Registration:
    best, *others = np.array([values["transform"], *values["alternatives"]])
    free = [FreeDirection(way["kind"], tuple(way["axis"]), tuple(way["point"])) for way in values["free_directions"]]
    return replace(Registration(**values), transform=best, alternatives=tuple(others), free_directions=tuple(free))


def _from_file(path: Path, encoding: str | None) -> list[list[_Input]]:
    listing = read_pair_list(path, encoding)
    return [[_Input(listing.path(name) if name else None, name) for name in pair] for pair in listing.names]


def _from_items(pairs: Any) -> list[list[_Input]]:
    if isinstance(pairs, pd.DataFrame):
        by_name = pairs.rename(columns=lambda name: str(name).strip().lower())
        pairs = (by_name[list(_ROLES)] if set(_ROLES) <= set(by_name) else pairs).itertuples(index=False)
    listed = []
    for number, pair in enumerate(pairs):
        if isinstance(pair, str | dict) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"pair {number} must be a source and a target")
        listed.append([_input(given, f"{role} {number}") for role, given in zip(_ROLES, pair, strict=True)])
    return listed


def _input(given: CloudLike, otherwise: str) -> _Input:
    return _Input(Path(given), str(given)) if isinstance(given, str | PathLike) else _Input(given, otherwise)


def _check_output(output: Path, inputs: Sequence[Any]) -> None:
    if output.suffix.lower() not in (".csv", ""):
        raise InputError(f"{output}: the results of many pairs are a table; end the name in .csv")
    check_destinations([output], [Path(given) for given in inputs if isinstance(given, str | PathLike)])


def _outcomes(
    job: RegistrationJob, pairs: Sequence[Sequence[_Input]], processes: int
) -> Iterator[tuple[int, Registration | InputError]]:
    """Each pair's number and outcome, as they finish.

    A cloud of one pair is read by that pair's worker. A cloud of several waits on disk, prepared, until its last pair
    is done; so memory holds only the clouds that are in use.
    """
    keys = [[cloud.identity for cloud in pair] for pair in pairs]
    uses = Counter(key for pair in keys for key in pair)
    stored: dict[Hashable, Path | InputError] = {}
    length = _ROUND_PAIRS_PER_PROCESS * processes
    with TemporaryDirectory(prefix="alignlab-", ignore_cleanup_errors=True) as folder:
        try:
            for first in range(0, len(pairs), length):
                numbers = range(first, min(first + length, len(pairs)))
                new = {
                    key: (job, cloud, Path(folder, f"{number}-{role}"))
                    for number in numbers
                    for role, key, cloud in zip(_ROLES, keys[number], pairs[number], strict=True)
                    if uses[key] > 1 and key not in stored
                }
                stored.update(surviving_calls(_store, new, processes, KILLED))
                calls = {number: (job, *map(stored.get, keys[number], pairs[number])) for number in numbers}
                yield from surviving_calls(_register, calls, processes, KILLED)
                uses.subtract(key for number in numbers for key in keys[number])
                for key in [key for key in stored if not uses[key]]:
                    if isinstance(file := stored.pop(key), Path):
                        file.unlink()
        finally:
            _load.cache_clear()


def _store(job: RegistrationJob, cloud: _Input, file: Path) -> Path | InputError:
    try:
        prepared = job.prepare_for_many(_read(job, cloud))
    except Exception as error:
        return as_cause(error)
    with writing(file.parent):
        joblib.dump(prepared, file)
    return file


@lru_cache(_CLOUDS_KEPT_PER_PROCESS)
def _load(file: Path) -> Any:
    """Mapped, so that all workers share one copy of a large map; but Windows cannot delete a file while it is."""
    return joblib.load(file, mmap_mode=None if os.name == "nt" else "c")


def _read(job: RegistrationJob, cloud: _Input) -> Any:
    if cloud.given is None:
        raise InputError("a pair needs both a source and a target")
    # A cluster's worker has a working folder of its own, and a reused one keeps that in which it started.
    is_elsewhere = isinstance(cloud.given, Path) and Path.cwd() != cloud.folder
    return job.prepare(cloud.folder / cloud.given if is_elsewhere else cloud.given, cloud.name)


def _register(job: RegistrationJob, *supplies: _Supply) -> Registration | InputError:
    clouds = []
    try:
        for supply in supplies:
            if isinstance(supply, InputError):
                return supply
            clouds.append(_load(supply) if isinstance(supply, Path) else _read(job, supply))
        return job.solve(*clouds)
    except Exception as error:
        return as_cause(error)


def _row(outcome: Registration | InputError) -> dict[str, Any]:
    if isinstance(outcome, Registration):
        return {name: value for name, value in vars(outcome).items() if name != "control"}
    nothing = Registration(np.full((4, 4), np.nan), "failed", np.nan, np.nan, reason=str(outcome), scale=np.nan)
    return _row(nothing) | {"verdict": ERROR}


def _flattened(table: pd.DataFrame) -> pd.DataFrame:
    """One value a cell. As with `--matrix`, a pose that has failed is left out."""
    matrices = np.array(table["transform"].tolist()).reshape(-1, 16)
    matrices[table["verdict"] == "failed"] = np.nan
    flat = table[[*_ROLES, *_FIRST_COLUMNS]].join(pd.DataFrame(matrices, columns=_MATRIX_COLUMNS))
    for column, plain in (("alternatives", np.ndarray.tolist), ("free_directions", asdict)):
        flat[column] = [json.dumps(items, default=plain) if items else "" for items in table[column]]
    return flat
