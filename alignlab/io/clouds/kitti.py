"""KITTI's .bin sweeps: x, y, z and reflectance as floats, with no header. nuScenes adds the laser's ring."""

from pathlib import Path

import numpy as np

from alignlab.core.errors import InputError
from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.fields import AXES, split_points
from alignlab.io.clouds.limits import checked_count

# Other bytes, or floats in rows of another length, show as values outside these ranges.
_FARTHEST, _SMALLEST, _BRIGHTEST = 1e7, 1e-30, 65535


def read(path: Path) -> Cloud:
    if path.name.lower() == "points3d.bin":
        raise InputError("COLMAP's binary model is not read; write points3D.txt with its model_converter")
    names = (*AXES, "intensity", "ring") if path.name.lower().endswith(".pcd.bin") else (*AXES, "intensity")
    count, rest = divmod(path.stat().st_size, 4 * len(names))
    if rest:
        raise InputError(f"it is cut short, or is not rows of {len(names)} floats ({', '.join(names)})")
    rows = np.fromfile(path, "<f4", checked_count(count, "points") * len(names)).reshape(count, len(names))
    sizes, others = np.abs(rows), rows[:, len(AXES) :]
    if ((sizes > _FARTHEST) | ((sizes > 0) & (sizes < _SMALLEST))).any() or (
        (others < 0) | (others > _BRIGHTEST)
    ).any():
        raise InputError(f"it is damaged, or is not rows of {len(names)} floats ({', '.join(names)})")
    return Cloud(*split_points(dict(zip(names, rows.T, strict=True))), scanner_poses=(np.eye(4),))
