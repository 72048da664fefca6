"""The files that a merge writes: checked before the work, and moved into place together after it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from alignlab.api.merging.reading import ReadScan, digest_of
from alignlab.api.merging.result import MergedScans
from alignlab.core.errors import InputError
from alignlab.core.files import atomic_paths, real_path, write_text, writing
from alignlab.core.json_text import as_json
from alignlab.core.poses import Pose, apply_pose, make_pose, nearest_rotation
from alignlab.core.progress import progress_bar, quiet_below
from alignlab.io.clouds import Cloud, check_writable
from alignlab.io.clouds.faces import Faces
from alignlab.io.clouds.fields import SCAN_INDEX, without
from alignlab.io.clouds.formats import warn_of_losses
from alignlab.io.clouds.matrices import write_matrix
from alignlab.io.clouds.ragged import Ragged
from alignlab.io.destinations import check_destinations
from alignlab.io.scans.folders import remember_models
from alignlab.io.scans.model import Model
from alignlab.io.scans.names import short_names
from alignlab.io.scans.sources import ScanSource
from alignlab.io.text import naming
from alignlab.io.wording import some

_MATRIX_ENDING = ".pose.txt"
_ANY_MESH = Cloud(np.eye(3), faces=Faces(Ragged(np.array([3]), np.arange(3))))

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outputs:
    """The arguments of `merge` that say what to write; `matrices` is a folder."""

    model: Path | None
    poses: Path | None
    matrices: Path | None
    report: Path | None
    voxel: float | None

    def check(self, inputs: Sequence[Path], scans: Sequence[ReadScan] = ()) -> None:
        """Once before the scans are read; and again with them, which tells the names that the files may have."""
        if self.voxel and not self.model:
            raise InputError("the voxel size thins the model, and no model is to be written")
        if self.poses and self.poses.suffix.lower() not in (".json", ""):
            raise InputError(f"{self.poses}: the poses are JSON; end the name in .json, or give a folder as --matrices")
        if self.matrices and self.matrices.exists() and not self.matrices.is_dir():
            raise InputError(f"{self.matrices} is a file, and the matrices need a folder")
        if self.model:
            is_mesh = not self.voxel and all(scan.has_faces for scan in scans)
            check_writable(self.model, _ANY_MESH if is_mesh else Cloud(_ANY_MESH.points))
        matrices = self._matrix_files([scan.name for scan in scans] or ["scan"])
        others = filter(None, (self.poses, self.report))
        check_destinations([*self._model_files(max(1, len(scans))), *matrices, *others], inputs)

    def write(
        self,
        result: MergedScans,
        sources: Sequence[ScanSource],
        scans: Sequence[ReadScan],
        encoding: str | None,
        progress: bool,
    ) -> MergedScans:
        """Returns the result with the names of its models."""
        models, matrices = self._model_files(len(result.members)), self._matrix_files(result.names)
        result = replace(result, models=tuple(models))
        files = [*models, *matrices, *filter(None, (self.poses, self.report))]
        with atomic_paths(files, unnamed={*models[1:], *matrices}, tell=logger.warning) as scratches:
            scratch = dict(zip(files, scratches, strict=True))
            if models:
                self._write_models([scratch[model] for model in models], result, sources, scans, encoding, progress)
            for file, pose in zip(matrices, result.poses, strict=False):
                write_matrix(scratch[file], pose)
            if self.poses:
                write_text(scratch[self.poses], as_json(result.as_dict()) + "\n")
            if self.report:
                _write_report(scratch[self.report], result, scans)
            # Before the models are in place, so that no later run can find one that is not listed.
            folders = {real_path(source.folder) for source in sources if source.folder}
            folders |= {real_path(source.path.parent) for source in sources if source.path}
            if models and real_path(models[0].parent) in folders:
                remember_models(models[0].parent, [scratch[model] for model in models])
        if stale := [str(file) for file in self._model_files(len(scans))[len(models) :] if file.exists()]:
            logger.warning("not written by this merge, and left as it was: %s", some(stale))
        return result

    def _model_files(self, groups: int) -> list[Path]:
        if self.model is None:
            return []
        return [self.model, *(self.model.with_stem(f"{self.model.stem}-group{n}") for n in range(1, groups))]

    def _matrix_files(self, names: Sequence[str]) -> list[Path]:
        return [self.matrices / f"{name}{_MATRIX_ENDING}" for name in short_names(names)] if self.matrices else []

    def _write_models(
        self,
        scratches: Sequence[Path],
        result: MergedScans,
        sources: Sequence[ScanSource],
        scans: Sequence[ReadScan],
        encoding: str | None,
        progress: bool,
    ) -> None:
        numbers = {(scan.source, scan.part): number for number, scan in enumerate(scans)}
        # Beside the model, since the temporary folder may be small or be held in memory.
        with writing(result.models[0]), TemporaryFile(dir=scratches[0].parent) as spool:
            models = [
                Model(scratch, spool, None if group == result.site_group else scans[members[0]].crs, self.voxel)
                for group, (scratch, members) in enumerate(zip(scratches, result.members, strict=True))
            ]
            used = list(dict.fromkeys(scan.source for scan in scans))
            # The readers have said it all the first time.
            with quiet_below(logging.ERROR, "alignlab.io"):
                for source in progress_bar("moving", "file", progress, used, len(used)):
                    for part, cloud in enumerate(sources[source].scans(encoding)):
                        if (number := numbers.pop((source, part), None)) is not None:
                            moved = _as_read(cloud, scans[number], sources[source]).moved(result.poses[number])
                            name, pose = Path(result.names[number]).name, _scanner_pose(result, number)
                            models[result.groups[number]].add(moved, number, name, pose)
            if numbers:
                raise _changed(scans[min(numbers.values())])
            for model, path in zip(models, result.models, strict=True):
                logger.info("writing %s", path)
                with naming(path):
                    warn_of_losses(path, model.write())


def _scanner_pose(result: MergedScans, number: int) -> Pose:
    """Where the file states none, the scan's own frame stands for the scanner's."""
    stated, matrix = result.scanner_poses[number], result.poses[number]
    return make_pose(nearest_rotation(matrix[:3, :3]), matrix[:3, 3]) if stated is None else stated


def _as_read(cloud: Cloud, scan: ReadScan, source: ScanSource) -> Cloud:
    """The scan whose pose was found, without its number in a file of several."""
    if digest_of(cloud) != scan.digest:
        raise _changed(scan)
    return cloud if scan.name == source.name else replace(cloud, fields=without(cloud.fields, [SCAN_INDEX]))


def _changed(scan: ReadScan) -> InputError:
    return InputError(f"{scan.name} has changed since its pose was found; run the merge again")


def _write_report(path: Path, result: MergedScans, scans: Sequence[ReadScan]) -> None:
    from alignlab.reports.merging_page import merge_page

    logger.info("writing the report")
    placed = [apply_pose(pose, scan.shown) for pose, scan in zip(result.poses, scans, strict=True)]
    units = [scan.crs.units[0].name if scan.crs and scan.crs.units else "" for scan in scans]
    merge_page(path, result, result.names, placed, units, result.unreadable, result.control)
