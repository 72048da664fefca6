"""Scans of parts against their meshes: `alignlab register` and `alignlab compare`.

`poses` and `distances` use generated parts and the ModelNet meshes under ALIGNLAB_DATA.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import alignlab
from alignlab.api.clouds import mesh_of
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose
from alignlab.io.clouds import read_cloud
from alignlab.io.clouds.objects import mesh_cloud
from alignlab.solvers.registration.geometry.gauss_newton import onto_planes
from alignlab.solvers.registration.geometry.mesh import Mesh, MeshSurface
from benchmarks import parts
from benchmarks.experiments import data_folder
from benchmarks.harness import Benchmark, Row, Settings, Table, markdown_table, timed

# The settings were chosen on brackets, blocks, boxes and every second ModelNet mesh, with seeds below this one.
FIRST_SEED = 1000
# For each trial, its description and the number of views of each family.
TRIALS = {
    "any": ("Any start", 15),
    "true": ("Started at the true pose", 4),
    "moved": ("35% of the scan moved by 2 mm", 3),
    "cloud": ("Onto 400,000 points of the mesh", 2),
}
# In millimetres: the largest error that is right, with and without a moved part, and the largest that may be `sure`.
RIGHT, RIGHT_IF_MOVED, MAX_SURE_ERROR = 0.02, 0.05, 0.1
DENT_DEPTH, DENT_RADIUS = 0.5, 8.0


def modelnet(rng: np.random.Generator) -> Mesh:
    """One of the meshes that guided no setting, 200 mm long."""
    files = sorted(data_folder("modelnet40/ModelNet40").glob("*/*/*.off"))[1::2]
    mesh = mesh_of(read_cloud(files[rng.integers(len(files))]))
    assert mesh is not None
    return Mesh(mesh.vertices * parts.LENGTH / np.ptp(mesh.vertices, axis=0).max(), mesh.triangles)


def symmetry_near(mesh: Mesh, motion: Pose) -> Pose | None:
    """The motion close to `motion` that takes the mesh onto itself to 0.005 mm, if there is one."""
    surface, samples = MeshSurface(mesh), mesh_cloud(*mesh).surface_points(20_000)
    for _ in range(4):
        moved = apply_pose(motion, samples[:2000])
        residuals, normals, _ = surface.project(moved)
        motion = onto_planes(moved, moved - residuals[:, None] * normals, normals, surface.size / 4) @ motion
    checked = np.vstack([samples, mesh.vertices[np.unique(surface.triangles)]])
    return motion if surface.closest(apply_pose(motion, checked))[0].max() < 0.005 else None


def pose_error(mesh: Mesh, points: Points, motion: Pose) -> tuple[float, bool]:
    """How far `motion` takes the worst of the points, but for a symmetry of the mesh; and whether it was one."""
    error = float(np.linalg.norm(apply_pose(motion, points) - points, axis=1).max())
    if error < 1 or (symmetry := symmetry_near(mesh, motion)) is None:
        return error, False
    rest = float(np.linalg.norm(apply_pose(motion - symmetry, points), axis=1).max())
    return (rest, True) if np.abs(symmetry - np.eye(4)).max() > 0.1 else (error, False)


def poses(settings: Settings) -> Iterator[Row]:
    families = settings.pick({**parts.FAMILIES, "modelnet": modelnet}, smoke={"bracket": parts.bracket})
    for trial, (_, views) in settings.few(TRIALS.items()):
        for number, (family, make) in enumerate(families.items()):
            for view in settings.few(range(views)):
                rng = np.random.default_rng([FIRST_SEED + view, number])
                mesh = make(rng)
                yield {
                    "trial": trial,
                    "family": family,
                    "view": view,
                    **_trial(trial, mesh, rng, settings.pick(240, 80)),
                }


def _trial(trial: str, mesh: Mesh, rng: np.random.Generator, rays: int) -> Row:
    points, truth, target = parts.scan(mesh, rng, rays), parts.random_pose(rng), mesh_cloud(*mesh)
    side, shift = rng.normal(size=(2, 3))
    is_moved = (trial == "moved") & (points @ side > np.quantile(points @ side, 0.65))
    source = apply_pose(invert_pose(truth), points + np.outer(is_moved, 2 * shift / np.linalg.norm(shift)))
    fixed = target.surface_points(400_000) if trial == "cloud" else target
    cost = timed(alignlab.register, source, fixed, init=truth if trial == "true" else None)
    result, stable = cost.value, points[~is_moved]
    # A start at the true pose must stay there, whatever the symmetries.
    error, is_symmetric = pose_error(mesh, stable, result.transform @ invert_pose(truth))
    if trial == "true" and is_symmetric:
        error = np.inf
    others = (pose @ invert_pose(result.transform) for pose in result.alternatives[:4])
    is_symmetric = is_symmetric or any(pose_error(mesh, stable, motion)[1] for motion in others)
    figures = {"error": error, "confidence": result.confidence, "residual": result.residual, "changed": result.changed}
    rounded = {name: round(value, 4) for name, value in figures.items()}
    return {"verdict": result.verdict, "symmetric": is_symmetric, **rounded, "cpu_seconds": round(cost.cpu_seconds, 1)}


def poses_table(rows: pd.DataFrame) -> str:
    def summary(label: str, group: pd.DataFrame) -> list[str]:
        limit = RIGHT if group["trial"].iloc[0] in ("any", "true") else RIGHT_IF_MOVED
        right, sure = group[group["error"] <= limit], group[group["verdict"] == "sure"]
        unique = right[~right["symmetric"]]
        return [
            label,
            f"{len(right)} of {len(group)} within {limit} mm",
            f"{(unique['verdict'] == 'sure').sum()} of {len(unique)}",
            str((sure["error"] > MAX_SURE_ERROR).sum()),
            str((group["verdict"] == "failed").sum()),
            f"{group['error'].median():.3f} mm",
            f"{right['residual'].min():.4f} to {right['residual'].max():.4f} mm",
        ]

    cells = []
    for trial, group in rows.groupby("trial", sort=False):
        cells.append(summary(f"**{TRIALS[str(trial)][0]}**", group))
        if trial == "any":
            cells += [summary(str(family), part) for family, part in group.groupby("family", sort=False)]
    header = ["Scans", "Right", "`sure`, of those with no symmetry", "`sure` and over 0.1 mm off", "`failed`"]
    return markdown_table([*header, "Median error", "`residual` of the right"], cells)


def brute_force_distances(points: Points, mesh: Mesh) -> np.ndarray:
    """Over every triangle: the distance from its plane where the foot lies inside it, and from its three edges."""
    corners = mesh.vertices[mesh.triangles]
    edges = np.roll(corners, -1, axis=1) - corners
    normals = np.cross(edges[:, 0], edges[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    distances = []
    for point in points:
        spokes = point - corners
        along = (np.vecdot(spokes, edges) / np.vecdot(edges, edges)).clip(0, 1)
        is_over = (np.vecdot(np.cross(edges, spokes), normals[:, None]) >= 0).all(axis=1)
        from_planes = np.abs(np.vecdot(spokes[:, 0], normals))[is_over]
        distances.append(from_planes.min(initial=np.linalg.norm(spokes - along[..., None] * edges, axis=2).min()))
    return np.array(distances)


def distances(settings: Settings) -> Iterator[Row]:
    """A dent with a flat bottom is pressed into the scan where that is flat, and measured after `register=True`."""
    for number, (family, make) in settings.few(enumerate(parts.FAMILIES.items())):
        rng = np.random.default_rng([FIRST_SEED, number, 1])
        mesh = make(rng)
        points = parts.scan(mesh, rng, settings.pick(400, 160))
        probes = points[:: len(points) // 200] + rng.normal(0, 3, 3)
        # Inside the solid the closest triangle may be buried, and is then not the one that counts.
        found = alignlab.compare(probes, mesh_cloud(*mesh)).distances
        gaps = (found - brute_force_distances(probes, mesh))[found > 0]

        surface, tree = MeshSurface(mesh), KDTree(points)
        normals = surface.normals[surface.closest(points)[1]]
        places = rng.choice(len(points), 100)
        patches = tree.query_ball_point(points[places], 1.5 * DENT_RADIUS)
        place = places[
            np.argmax([(normals[rows] @ normals[row] > 0.95).sum() for row, rows in zip(places, patches, strict=True)])
        ]
        profile = np.clip(2 - 2 * np.linalg.norm(points - points[place], axis=1) / DENT_RADIUS, 0, 1)
        scan = apply_pose(parts.random_pose(rng), points - DENT_DEPTH * profile[:, None] * normals)
        peak = alignlab.compare(scan, mesh_cloud(*mesh), tolerance=0.1, register=True).regions[0].peak
        yield {"family": family, "gap": np.abs(gaps).max(), "peak": round(peak, 3)}


def distances_table(rows: pd.DataFrame) -> str:
    cells = [[row.family, f"{1e15 * row.gap:.0f}", f"{row.peak:.3f}"] for row in rows.itertuples()]
    return markdown_table(["Part", "Largest gap from brute force, 10⁻¹⁵ mm", "Peak of a 0.5 mm dent, mm"], cells)


BENCHMARK = Benchmark("inspection", __doc__, [Table(poses, poses_table), Table(distances, distances_table)])

if __name__ == "__main__":
    BENCHMARK.main()
