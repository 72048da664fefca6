"""Reading and thinning every scan, in parallel, and telling scans from the other files of a folder."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.api.ranges import Limits, within_range
from alignlab.api.registration import MESH_SAMPLES, scaled_points, scaled_viewpoint
from alignlab.core.errors import InputError, as_cause
from alignlab.core.poses import Points, Pose
from alignlab.core.processes import KILLED, surviving_calls
from alignlab.core.progress import progress_bar, quiet_below
from alignlab.io.clouds import Cloud
from alignlab.io.clouds.crs import CoordinateSystem
from alignlab.io.clouds.fields import SCAN_INDEX
from alignlab.io.clouds.rotations import stated_pose
from alignlab.io.clouds.units import check_not_degrees, common_factors
from alignlab.io.scans.folders import GENERAL_SUFFIXES, name_pattern, rows_of_numbers
from alignlab.io.scans.sources import ScanSource
from alignlab.io.text import naming
from alignlab.io.wording import some
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.geometry.downsample import subsample
from alignlab.solvers.registration.multiway import MultiwayRegistrar
from alignlab.solvers.registration.multiway.settings import MergeSettings

_SAMPLE_POINTS = 10_000
# A table beside the scans, such as of control points, has fewer rows than this, and under a tenth of theirs.
_LONGEST_SIDE_TABLE = 100

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ReadScan:
    """All that is kept of a scan while the poses are found.

    Attributes:
        source, part: The number of its source, and its own number there.
        factors: Take its coordinates to the common unit, which `prepared` is in.
        sample: Some of its points, as they are stored.
        digest: Of all its points.
        is_placed: Whether its file says that it lies in a frame which other scans may share.
        is_model: Whether it is itself several scans in one cloud.
    """

    name: str
    source: int
    part: int
    prepared: Scan
    factors: NDArray[np.float64]
    sample: Points
    count: int
    digest: bytes
    crs: CoordinateSystem | None
    scanner_pose: Pose | None
    has_faces: bool
    is_placed: bool
    is_model: bool

    @property
    def is_station(self) -> bool:
        return self.prepared.is_station

    @property
    def viewpoint(self) -> Points:
        """What ranges are measured from."""
        return np.zeros(3) if self.scanner_pose is None else self.scanner_pose[:3, 3]

    @property
    def shown(self) -> Points:
        """Points for a picture, as they are stored. A station's sample would show little but the floor beneath it."""
        return self.prepared.points / self.factors if self.is_station else self.sample


class Reading(NamedTuple):
    """The settings by which every scan is read. `limits` are those of the range."""

    seed: int
    encoding: str | None
    limits: Limits | None
    colour: bool
    settings: MergeSettings


_Outcomes = dict[str, ReadScan | InputError]


def read_all(
    sources: Sequence[ScanSource], reading: Reading, processes: int, progress: bool
) -> tuple[list[ReadScan], dict[str, str]]:
    """The scans, and by name why others could not be used. What the caller named must hold a scan."""
    factors = common_factors([source.crs() for source in sources])
    calls = {n: (_absolute(source), n, factors[n], reading) for n, source in enumerate(sources)}
    with quiet_below(logging.WARNING, "alignlab.io"):
        calls_made = surviving_calls(_read, calls, min(processes, len(calls)), None)
        outcomes = dict(progress_bar("reading", "file", progress, calls_made, len(calls)))
    scans: list[ReadScan] = []
    faults: dict[str, tuple[ScanSource, InputError]] = {}
    for number, source in enumerate(sources):
        own: _Outcomes = outcomes[number] or {source.name: InputError(f"{source.name}: {KILLED}")}
        usable = [outcome for outcome in own.values() if isinstance(outcome, ReadScan)]
        errors = {name: outcome for name, outcome in own.items() if isinstance(outcome, InputError)}
        if source.folder is None and (source.name in errors or not usable):
            raise errors.get(source.name) or next(iter(errors.values()))
        scans += usable
        faults |= {name: (source, error) for name, error in errors.items()}
    side_files = _side_files(scans, [source for source, _ in faults.values()], sources)
    scans = [scan for scan in scans if sources[scan.source] not in side_files]
    scans = _without_copies(_without_models(scans, sources), sources)
    if not scans:
        raise next(error for _, error in faults.values())
    unreadable = {name: str(error) for name, (source, error) in faults.items() if source not in side_files}
    for cause in unreadable.values():
        logger.warning("left out: %s", cause)
    return scans, unreadable


def digest_of(cloud: Cloud) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(cloud.points).data).digest()


def _absolute(source: ScanSource) -> ScanSource:
    """A worker may have started in another folder."""
    return replace(source, given=source.path.absolute()) if source.path else source


def _read(source: ScanSource, number: int, factors: NDArray[np.float64], reading: Reading) -> _Outcomes:
    outcomes: list[ReadScan | InputError] = []
    try:
        for part, cloud in enumerate(source.scans(reading.encoding)):
            try:
                outcomes.append(_thinned(cloud, source.name, number, part, factors, reading))
            except InputError as error:
                outcomes.append(as_cause(error))
    except Exception as error:
        return {source.name: InputError(str(as_cause(error)).replace(str(source.path), source.name))}
    if len(outcomes) < 2:
        return {source.name: outcomes[0] if outcomes else InputError(f"{source.name}: it holds no scans")}
    # One stored pose that is not the identity shows that those of the file were set.
    is_placed = any(isinstance(outcome, ReadScan) and outcome.is_placed for outcome in outcomes)
    named: _Outcomes = {}
    for part, outcome in enumerate(outcomes):
        name = f"{source.name}#{part}"
        if isinstance(outcome, InputError):
            named[name] = InputError(str(outcome).replace(source.name, name, 1))
        else:
            has_pose = outcome.scanner_pose is not None
            named[name] = replace(outcome, name=name, is_placed=outcome.is_placed or (is_placed and has_pose))
    return named


def _thinned(
    cloud: Cloud, name: str, source: int, part: int, factors: NDArray[np.float64], reading: Reading
) -> ReadScan:
    with naming(name):
        check_not_degrees(cloud)
        points = cloud.surface_points(MESH_SAMPLES, reading.seed)
        kept, attributes = within_range(
            points, cloud.appearance() if reading.colour else {}, cloud.viewpoint, reading.limits
        )
        scaled = scaled_points(kept, factors, "scan")
    viewpoint = scaled_viewpoint(cloud, factors)
    (scanner_pose,) = cloud.scanner_poses
    index, registrar = cloud.fields.get(SCAN_INDEX), MultiwayRegistrar(reading.settings)
    return ReadScan(
        name,
        source,
        part,
        registrar.prepare(scaled, viewpoint=viewpoint, attributes=attributes, seed=reading.seed, name=name),
        factors,
        subsample(points, _SAMPLE_POINTS, np.random.default_rng(0)),
        len(points),
        digest_of(cloud),
        cloud.crs,
        scanner_pose,
        has_faces=cloud.faces is not None,
        is_placed=cloud.crs is not None or stated_pose(scanner_pose) is not None,
        is_model=index is not None and bool((index != index[0]).any()),
    )


def _side_files(scans: list[ReadScan], failed: list[ScanSource], sources: Sequence[ScanSource]) -> set[ScanSource]:
    """The lists and notes of a folder. Any other file that could not be read is a damaged scan."""
    least = min(_LONGEST_SIDE_TABLE, max((scan.count for scan in scans), default=0) / 10)
    full = [Path(sources[scan.source].name) for scan in scans if scan.count >= least]
    patterns, suffixes = {name_pattern(str(path)) for path in full}, {path.suffix.lower() for path in full}

    def is_side_file(source: ScanSource) -> bool:
        path = source.path
        if (
            not (source.folder and path and path.suffix.lower() in GENERAL_SUFFIXES)
            or name_pattern(str(path)) in patterns
        ):
            return False
        rows = rows_of_numbers(path)
        return path.suffix.lower() not in suffixes if rows is None else rows < least

    short = [sources[scan.source] for scan in scans if scan.count < least]
    found = list(filter(is_side_file, [*short, *failed]))
    if found:
        logger.warning("passed over, as lists or notes with too few rows of points: %s", some([s.name for s in found]))
    return set(found)


def _without_models(scans: list[ReadScan], sources: Sequence[ScanSource]) -> list[ReadScan]:
    """Unless most of the folder is models, which are then what is to be merged."""
    models = [scan for scan in scans if scan.is_model and sources[scan.source].folder]
    return _passing_over(scans, models if 2 * len(models) < len(scans) else [], "models of several scans already")


def _without_copies(scans: list[ReadScan], sources: Sequence[ScanSource]) -> list[ReadScan]:
    """What the caller named stays, so that the result has a pose for each."""
    originals: dict[bytes, ReadScan] = {}
    # Of `a.ply` and `a (copy).ply`, the shorter name is the original's.
    for scan in sorted(scans, key=lambda scan: (sources[scan.source].folder is not None, len(scan.name))):
        originals.setdefault(scan.digest, scan)
    copies = [scan for scan in scans if originals[scan.digest] is not scan]
    if named := [scan.name for scan in copies if not sources[scan.source].folder]:
        logger.warning("these have the very points of another scan, which the model holds twice: %s", some(named))
    return _passing_over(scans, [scan for scan in copies if sources[scan.source].folder], "copies of other scans")


def _passing_over(scans: list[ReadScan], unwanted: list[ReadScan], reason: str) -> list[ReadScan]:
    if unwanted:
        logger.warning("passed over, as %s: %s", reason, some([scan.name for scan in unwanted]))
    return [scan for scan in scans if scan not in unwanted]
