"""`alignlab.merge`: many scans in; their poses and one model out."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from alignlab.api.clouds import FilePath, name_of
from alignlab.api.merging.control import Control, warn_of_outliers
from alignlab.api.merging.notices import warn_of_look_alikes, warn_of_still_scanner
from alignlab.api.merging.outputs import Outputs
from alignlab.api.merging.reading import Reading, ReadScan, read_all
from alignlab.api.merging.result import MergedScans
from alignlab.api.merging.starts import check_depth_scale, given_poses, pose_finder, starting_poses, stored_poses
from alignlab.api.ranges import checked_range
from alignlab.api.registration import Method, solver_of
from alignlab.core.checks import positive, whole, whole_or_none
from alignlab.core.control import ControlResidual
from alignlab.core.errors import InputError
from alignlab.core.files import from_home
from alignlab.core.multiway import Merge
from alignlab.core.poses import Pose
from alignlab.core.processes import processes_worth_starting
from alignlab.core.progress import progress_bar, quiet_below
from alignlab.io.clouds import Cloud
from alignlab.io.clouds.units import CommonUnit
from alignlab.io.descriptor_cache import cache_folder
from alignlab.io.finished_pairs import FinishedPairs, solver_version
from alignlab.io.scans.cameras import IntrinsicsLike, intrinsics_path, values_to_a_metre
from alignlab.io.scans.control import read_control
from alignlab.io.scans.sources import list_sources, with_cameras
from alignlab.io.text import naming
from alignlab.io.wording import counted, some
from alignlab.solvers.registration.auto import AutoRegistrar
from alignlab.solvers.registration.multiway import MultiwayRegistrar
from alignlab.solvers.registration.multiway.settings import MAX_SCANS, MergeSettings

logger = logging.getLogger(__name__)


def merge(
    scans: Any,
    output: FilePath | None = None,
    *,
    init: Any = None,
    control: Any = None,
    level: bool = False,
    colour: bool = True,
    range: Any = None,
    method: Method = "auto",
    config_dir: FilePath | None = None,
    seed: int = 0,
    poses: FilePath | None = None,
    matrices: FilePath | None = None,
    report: FilePath | None = None,
    voxel: float | None = None,
    intrinsics: IntrinsicsLike = None,
    depth_scale: float | None = None,
    encoding: str | None = None,
    processes: int | None = None,
    progress: bool = True,
) -> MergedScans:
    """Find the poses that join scans into one model, whatever their order and their poses now.

    Scans that do not connect form groups of their own. A run that is killed goes on from the pairs that it finished.

    Args:
        scans: A folder, a file of several scans, or a list or a dict of those and of anything that `register` takes.
            Depth images are 16-bit PNG files, and take their colours from the images that come with them.
        output: A file for the largest group's points. Other groups go beside it, as `model-group1.laz` and so on.
        init: Starting poses in any one frame, which are verified and never forced: a matrix or None for each scan, a
            dict of them by name, an earlier result, a file of poses, or a folder of matrices. `"none"` also ignores the
            poses and coordinate systems by which the files have placed their scans.
        control: A table's file or a data frame of named points, with the columns point, scan, x, y and z. A row whose
            scan is `site`, or empty, gives the point's site coordinates.
        level: Whether z is vertical in every scan. Scans then rotate only about it.
        colour: Whether to use the scans' colours, or else their intensities, where they agree.
        range: The least and the greatest distance from the scanner of the points that are fitted. All are written.
        method, config_dir: A further method, as `register` takes it, whose poses are verified with those of `auto`.
        seed: Fixes every random choice.
        poses, matrices, report: A JSON file for the result, a folder for one matrix a scan, and an HTML file.
        voxel: Thins the model to one point in each cube of this side.
        intrinsics: For depth images: `(fx, fy, cx, cy)`, a camera matrix or a file. By default, a file beside them.
        depth_scale: A depth image's values to a metre. By default as that file says, or else 1000.
        encoding: That of clouds in rows of text, if it is neither Unicode nor Windows-1252.
        processes: How many files are read, and pairs searched, at once. By default one a core, from 8 scans up.
        progress: Whether a long run shows its progress on standard error.
    """
    seed = whole("the seed", seed, least=0, most=2**63 - 1)
    processes = whole_or_none("the number of processes", processes)
    voxel = None if voxel is None else positive("the voxel size", voxel)
    outputs = Outputs(_path(output), _path(poses), _path(matrices), _path(report), voxel)
    if depth_scale is not None and positive("the depth scale", depth_scale) < 1:
        depth_scale = values_to_a_metre(depth_scale)
    registrar = _registrar(method, config_dir, level)
    reading = Reading(seed, encoding, checked_range(range), bool(colour), registrar.settings)
    table = None if control is None else read_control(control, encoding)
    uses_stored, init = init is None, None if isinstance(init, str) and init.lower() == "none" else init
    init_path = _path(init) if isinstance(init, str | PathLike) else None
    control_path = _path(control) if isinstance(control, str | PathLike) else None
    find_poses = None if init is None else pose_finder(init)
    side_files = list(filter(None, (init_path, control_path, intrinsics_path(intrinsics))))
    sources = with_cameras(list_sources(scans, side_files, MAX_SCANS), intrinsics, depth_scale)
    inputs = [*side_files, *(file for source in sources for file in source.files)]
    outputs.check(inputs)

    read, unreadable = read_all(sources, reading, processes or processes_worth_starting(len(sources)), progress)
    with naming(name_of(init, "init")):
        given = given_poses(find_poses, read, sources) if find_poses else None
        starts = starting_poses(given, read) if given else stored_poses(read) if uses_stored else None
    outputs.check([*inputs, *(Path(file) for file in given or () if isinstance(file, str | PathLike))], read)
    picked = Control(table, read, registrar.settings.level) if table else None
    _warn_of_differences(read)

    logger.info("registering %s", counted(len(read), "scan"))
    # Another method's weights may change under the same name, so its pairs are not taken up again.
    finished = FinishedPairs(cache_folder(), solver_version() + (uuid4().hex if registrar.proposers else ""))
    solve = partial(
        registrar.merge,
        [scan.prepared for scan in read],
        init=starts,
        is_binding=given is None,
        further_starts=picked.starts() if picked else (),
        seed=seed,
        processes=processes or processes_worth_starting(len(read)),
    )
    found = _solve(solve, finished, progress)
    if given and starts:
        cameras = ((number, sources[scan.source].camera) for number, scan in enumerate(read))
        scales = {number: camera.units_per_metre for number, camera in cameras if camera}
        check_depth_scale(found, starts, scales, is_given=depth_scale is not None)
    found, residuals, site = picked.applied(found) if picked else (found, (), None)
    result = _as_stored(found, read, unreadable, residuals, site)
    warn_of_outliers(result.control, result.names)
    warn_of_look_alikes(found, starts, read)
    warn_of_still_scanner(found, read)
    result = outputs.write(result, sources, read, encoding, progress)
    finished.clear()
    return result


def _path(given: FilePath | None) -> Path | None:
    return None if given is None else from_home(given)


def _warn_of_differences(scans: Sequence[ReadScan]) -> None:
    if len(scans) == 1:
        logger.warning("%s is the only scan, so it stays as it is", scans[0].name)
    if scaled := [scan.name for scan in scans if not np.array_equal(scan.factors, scans[0].factors)]:
        logger.warning("the units of %s differ from the first scan's; the matrices allow for that", some(scaled))
    elif others := [scan.name for scan in scans if scan.crs and not scan.crs.is_same_as(scans[0].crs)]:
        logger.warning("the model takes the first scan's coordinate system, if any, and not that of %s", some(others))


def _registrar(method: Method, config_dir: FilePath | None, level: bool) -> MultiwayRegistrar:
    solver = solver_of(method, config_dir)
    if isinstance(solver, AutoRegistrar):
        if solver.residuals:
            raise InputError("merge takes a method's settings and proposers, but cannot use its residuals")
        settings = MergeSettings(**vars(solver.settings))
        return MultiwayRegistrar(replace(settings, level=bool(level) or settings.level), solver.proposers)
    if not hasattr(solver, "estimate"):
        raise InputError("merge needs a method that has `estimate`, since it verifies the poses itself")
    return MultiwayRegistrar({"level": bool(level)}, [solver])


def _solve(solve: Callable[..., Merge], finished: FinishedPairs, progress: bool) -> Merge:
    with progress_bar("registering", "pair", progress) as bar, quiet_below(logging.WARNING, "alignlab.solvers"):

        def show(done: int, total: int) -> None:
            # Pairs from before took no time, and would make the rest look quick.
            bar.total = total - finished.resumed
            bar.update(max(0, done - finished.resumed - bar.n))

        found = solve(finished=finished, progress=show)
    if finished.resumed:
        logger.warning("went on from %s that an earlier run had finished", counted(finished.resumed, "pair"))
    return found


def _as_stored(
    found: Merge,
    scans: Sequence[ReadScan],
    unreadable: dict[str, str],
    control: Sequence[ControlResidual],
    site: int | None,
) -> MergedScans:
    """From the common unit to the scans' own coordinates. Lengths are in the unit of the group's frame."""
    firsts = np.unique(found.groups, return_index=True)[1][found.groups] * (found.groups != site)

    def between(source: int, target: int, pose: Pose) -> Pose:
        return CommonUnit(scans[source].factors, scans[target].factors).to_files(pose)

    poses = np.array([between(number, firsts[number], pose) for number, pose in enumerate(found.poses)])
    lengths = np.array([scans[first].factors[0] for first in firsts])
    edges = tuple(
        replace(
            edge,
            transform=between(edge.source, edge.target, edge.transform),
            residual=float(edge.residual / lengths[edge.target]),
        )
        for edge in found.edges
    )
    scanners = tuple(
        Cloud(np.empty((0, 3)), scanner_poses=(scan.scanner_pose,)).moved(pose).scanner_poses[0]
        for scan, pose in zip(scans, poses, strict=True)
    )
    return MergedScans(
        poses,
        found.groups,
        edges,
        found.overlaps,
        found.residuals / lengths,
        uncertainties=found.uncertainties / lengths,
        moved=found.moved / lengths,
        names=tuple(scan.name for scan in scans),
        scanner_poses=scanners,
        unreadable=unreadable,
        control=tuple(each.scaled(1 / lengths[each.scan]) for each in control),
        site_group=site,
    )
