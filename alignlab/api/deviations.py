"""`alignlab.compare`: how far each point of a scan lies from a mesh or from another scan."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from alignlab.api.clouds import CloudLike, FilePath, MatrixLike, checked_matrix, mesh_of, name_of, opened
from alignlab.core import checks
from alignlab.core.errors import InputError
from alignlab.core.poses import Points
from alignlab.inspection.comparison import MIN_COVERAGE, Comparison
from alignlab.inspection.measurement import Measurement, SurfaceSample
from alignlab.io.clouds import Cloud, check_writable, write_cloud
from alignlab.io.clouds.fields import NORMAL, RGB, SCAN_INDEX, stacked
from alignlab.io.clouds.units import CommonUnit
from alignlab.io.destinations import check_destinations
from alignlab.io.text import naming
from alignlab.reports.deviation_colours import ColourScale
from alignlab.solvers.registration.geometry.checks import checked_cloud

if TYPE_CHECKING:
    from alignlab.inspection.cloud_distances import Epoch

Direction = str | Sequence[float] | None

_FORMATS_WITHOUT_FIELDS = (".stl", ".obj", ".off", ".e57", ".xyzn", ".xyzrgb")
# The squared area of a triangle must not overflow.
_LARGEST_COORDINATE = 1e70

logger = logging.getLogger(__name__)


def compare(
    source: CloudLike,
    target: CloudLike,
    tolerance: float | None = None,
    register: bool = False,
    output: FilePath | None = None,
    *,
    max_distance: float | None = None,
    init: MatrixLike | None = None,
    scale: float | None = None,
    seed: int = 0,
    positive: Direction = None,
    min_share: float = 100,
    min_coverage: float = MIN_COVERAGE,
) -> Comparison:
    """Measure each source point's distance from the target.

    Against a mesh it is the exact distance from the outside of the solid, negative inside. Against a cloud it is that
    of M3C2, along the local normal, and what only one of the two could see is not measured.

    Args:
        source, target: As for `register`. A source that is a mesh is measured at its vertices.
        tolerance: The largest distance, either way, that is acceptable. Lengths are in the target's unit.
        register: Whether to align the source first.
        output: A file for the source, moved to the target, with its distances and colours that show them.
        max_distance: Points farther off than this, such as those of a fixture, are not measured.
        init: With `register`, a first guess. Without, the pose to measure at.
        scale, seed: As for `register`.
        positive: `"up"`, or the x, y and z of the direction in which distances are positive. By default that is out of
            a mesh; and for a cloud towards its scanner, along its normals, or up if it is a terrain.
        min_share, min_coverage: The percentages of the points that must be within the tolerance, and of the target's
            area that they must check, for `passed`.
    """
    tolerance = None if tolerance is None else checks.positive("the tolerance", tolerance)
    max_distance = None if max_distance is None else checks.positive("the maximum distance", max_distance)
    scale = None if scale is None else checks.positive("the scale", scale)
    if tolerance and max_distance and max_distance <= tolerance:
        raise InputError("the maximum distance must exceed the tolerance, or no point could ever fail it")
    limits = _percentage("the least share", min_share), _percentage("the least coverage", min_coverage)
    direction = _direction(positive)
    matrix = None if init is None else checked_matrix(init, "init")
    if output is not None:
        _check_output(Path(output), [Path(each) for each in (source, target, init) if isinstance(each, str | PathLike)])
    source_name, target_name = name_of(source, "the source"), name_of(target, "the target")
    with opened(source, source_name) as scan:
        if not scan.measured.any():
            raise InputError("it has no finite points")
    if output is not None:
        check_writable(Path(output), scan)
    with opened(target, target_name) as reference:
        _check_size(reference.finite_points())

    registration = None
    if checks.switch("register", register):
        from alignlab.api.registration import RegistrationJob

        job = RegistrationJob("auto", True, init, seed, scale)
        registration = job.solve(job.prepare(scan, source_name), job.prepare(reference, target_name))
        matrix = registration.transform
    # The target's own unit in height may differ from that in plan. `register` has already warned of the source's.
    unit = CommonUnit.of(scan if matrix is None else Cloud(scan.points), reference, scale)
    if matrix is None and (unit.source != unit.target).any():
        matrix = unit.to_files(np.eye(4))
    elif registration is None and matrix is not None and scale:
        # The matrix may already include the scale, as one that `register` wrote does.
        stretch = np.cbrt(np.linalg.det(matrix))
        matrix = matrix @ np.diag([scale] * 3 + [1]) if abs(np.log(stretch)) < abs(np.log(stretch / scale)) else matrix
    if matrix is not None:
        scan = scan.moved(matrix, reference.crs)

    if registration is None or registration.verdict != "failed":
        logger.info("measuring %s points", f"{len(scan.points):,}")
        with naming(source_name):
            rows = _measurable_rows(scan)
        measurement = _measure(scan, reference, unit.target, direction, target_name)
    else:
        rows, none = slice(0), np.empty((0, 3))
        sample = SurfaceSample(none, none, none[:, 0], is_oriented=False)
        measurement = Measurement(none, none[:, 0], none, reference.faces is not None, sample)
    for values in (measurement.distances, measurement.unmatched) if max_distance else ():
        if values is not None:
            values[np.abs(values) > max_distance] = np.nan
    stated_unit = reference.crs.units[0].name if reference.crs and reference.crs.units else ""
    comparison = Comparison(scan.points, rows, measurement, tolerance, *limits, registration, stated_unit, unit.target)
    if output is not None and comparison.measured:
        logger.info("writing %s", output)
        write_cloud(Path(output), _with_distances(scan, comparison, Path(output)))
    return comparison


def _percentage(name: str, value: float) -> float:
    if 0 < checks.number(name, value, 0, 100) <= 1:
        raise InputError(
            f"{name} is a percentage, and {value:g} looks like a fraction; write {100 * value:.10g}, or 0 for none"
        )
    return float(value)


def _direction(given: Direction) -> Points | None:
    if given is None:
        return None
    values = [0, 0, 1] if isinstance(given, str) and given.lower() == "up" else given
    try:
        vector = np.array(values.split(",") if isinstance(values, str) else values, dtype=np.float64).reshape(3)
    except (TypeError, ValueError):
        vector = np.zeros(3)
    if not 0 < (length := np.linalg.norm(vector)) < np.inf:
        raise InputError(f"the positive side must be up, or a direction such as 0,-1,0, not {given!r}")
    return vector / length


def _check_output(output: Path, inputs: list[Path]) -> None:
    check_destinations([output], inputs)
    if output.suffix.lower() in _FORMATS_WITHOUT_FIELDS:
        raise InputError(f"{output}: this format cannot hold the distances; write .ply instead")


def _measurable_rows(scan: Cloud) -> NDArray[np.bool_] | slice:
    is_measured = scan.measured
    rows = slice(None) if is_measured.all() else is_measured
    _check_size(scan.points[rows])
    return rows


def _check_size(points: Points) -> None:
    if max(points.max(initial=0), -points.min(initial=0)) > _LARGEST_COORDINATE:
        raise InputError(f"it has coordinates beyond the limit of {_LARGEST_COORDINATE:g}")


def _measure(scan: Cloud, target: Cloud, unit: NDArray[np.float64], positive: Points | None, name: str) -> Measurement:
    """Of the scan's measurable rows. `unit` takes each axis to the target's unit in plan."""
    if (unit != 1).any():
        scan, target = scan.moved(np.diag([*unit, 1])), target.moved(np.diag([*unit, 1]))
    if mesh := mesh_of(target):
        from alignlab.inspection.mesh_distances import mesh_distances

        with naming(name):
            return mesh_distances(scan.points[_measurable_rows(scan)], mesh, positive)
    from alignlab.inspection.cloud_distances import cloud_distances

    reference = _epoch(target)
    checked_cloud(reference.points, name)
    return cloud_distances(_epoch(scan), reference, positive)


def _epoch(cloud: Cloud) -> "Epoch":
    from alignlab.inspection.cloud_distances import Epoch
    from alignlab.solvers.registration.geometry.visibility import fits_viewpoint

    if not (is_measured := cloud.measured).all():
        cloud = cloud.select(is_measured)
    normals = stacked(cloud.fields, NORMAL)
    places = np.array([pose[:3, 3] for pose in cloud.scanner_poses if pose is not None])
    is_known = len(places) == len(cloud.scanner_poses)
    stations = None
    if is_known and all(fits_viewpoint(scan.points, place) for scan, place in zip(cloud.scans(), places, strict=True)):
        stations = places[cloud.fields[SCAN_INDEX]] if len(places) > 1 else places
    return Epoch(cloud.points, None if normals is None else np.nan_to_num(normals).astype(np.float64), stations)


def _with_distances(scan: Cloud, comparison: Comparison, output: Path) -> Cloud:
    """The scan's own fields of the same names are kept under others, unless an earlier comparison has done so."""
    # CloudCompare loads a PLY's property as a scalar field only if its name says that it is one.
    prefix = "scalar_" if output.suffix.lower() == ".ply" else ""
    added = dict(zip(RGB, ColourScale.of(comparison).colours(comparison.distances).T, strict=True))
    added[f"{prefix}distance"] = comparison.distances.astype(np.float32)
    if comparison.measurement.level_of_detection is not None:
        added[f"{prefix}level_of_detection"] = comparison.level_of_detection.astype(np.float32)
    kept = {f"scan_{name}": scan.fields[name] for name in added if name in scan.fields}
    return replace(
        scan, fields=scan.fields | {name: scan.fields.get(name, values) for name, values in kept.items()} | added
    )
