"""The job of `alignlab compare` against a mesh, by Open3D's `RaycastingScene`."""

from pathlib import Path

import numpy as np
import open3d

from alignlab.core.threads import thread_count
from benchmarks.harness.costs import Timing, timed


def compare_files(folder: Path) -> tuple[float, Timing[object]]:
    """Signed distances, their percentiles, and a coloured output file of the same size.

    Returns the RMS distance, and the time of `RaycastingScene` alone.
    """
    scan = open3d.t.io.read_point_cloud(str(folder / "scan.ply"))
    mesh = open3d.t.geometry.TriangleMesh.from_legacy(open3d.io.read_triangle_mesh(str(folder / "part.ply")))
    cost = timed(_signed_distances, mesh, scan.point.positions.to(open3d.core.float32))
    found = cost.value
    limit = np.percentile(np.abs(found), [50, 90, 95, 99])[-1]
    levels = ((found / limit).clip(-1, 1) * 127 + 127).astype(np.uint8)
    scan.point.distance, scan.point.colors = found[:, None], np.column_stack([levels, levels // 2, 255 - levels])
    open3d.t.io.write_point_cloud(str(folder / "open3d.ply"), scan)
    return float(np.sqrt(np.square(found, dtype=np.float64).mean())), Timing(None, cost.seconds, cost.cpu_seconds)


def _signed_distances(mesh: open3d.t.geometry.TriangleMesh, points: open3d.core.Tensor) -> np.ndarray:
    scene = open3d.t.geometry.RaycastingScene(nthreads=thread_count())
    scene.add_triangles(mesh)
    return scene.compute_signed_distance(points, nthreads=thread_count()).numpy()
