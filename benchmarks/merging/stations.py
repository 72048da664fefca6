"""`merge` on generated laser surveys: its accuracy from each kind of start, and its cost beside Open3D's."""

import json
from collections.abc import Iterator

import numpy as np

from alignlab.core.number_text import figure_text
from alignlab.solvers.registration.multiway import MultiwayRegistrar
from benchmarks.harness import Row, Settings, run_alignlab, timed
from benchmarks.merging.surveys import SCENES, Survey, scanned, yard

# Seed 1 guided the settings.
SEEDS, RAYS, LARGE_RAYS = (11, 12), 300_000, 3_600_000
OPEN3D_VOXEL = 0.04


def stations(settings: Settings) -> Iterator[Row]:
    registrar = MultiwayRegistrar()
    for name, scene in settings.few(SCENES.items()):
        outcomes: dict[str, list[tuple[int, float]]] = {}
        residuals, ratios = [], []
        for seed in settings.few(SEEDS):
            rng = np.random.default_rng(seed)
            survey = _few(settings, scanned(scene(rng), settings.pick(RAYS, smoke=5_000), rng))
            scans = list(map(registrar.prepare, survey.scans))
            starts = {"True": list(survey.poses), "5 cm and 0.5° off": survey.rough_poses(rng), "None": None}
            for start, init in settings.few(starts.items()):
                found = registrar.merge(scans, init=init, processes=1)
                errors = survey.errors(found.poses, found.groups)
                outcomes.setdefault(start, []).append((found.groups.max() + 1, errors.max()))
                residuals.append(found.residuals.max())
                ratios.append((errors / found.uncertainties.clip(min=1e-12)).max())
        yield {
            "Scene": name,
            **{f"Start: {start}": _cell(own) for start, own in outcomes.items()},
            "Largest residual": _millimetres(max(residuals)),
            "Largest error, in uncertainties": f"{max(ratios):.1f}",
        }


def large_stations(settings: Settings) -> Iterator[Row]:
    """Without starts. `merge` is timed as a command, from files to poses; Open3D from arrays to poses."""
    rng = np.random.default_rng(SEEDS[0])
    survey = _few(settings, scanned(yard(rng), settings.pick(LARGE_RAYS, smoke=5_000), rng))
    for number, scan in enumerate(survey.scans):
        np.save(settings.scratch / f"{number}.npy", scan)
    cost = run_alignlab(["merge", settings.scratch, "--json"], exit_codes=(0, 3, 4))
    scans = json.loads(cost.value.stdout)["scans"]
    poses, groups = (np.array([scan[key] for scan in scans]) for key in ("transform", "group"))
    yield _large_row("`merge`", survey, poses, groups, cost.seconds, f"{cost.peak_gigabytes:.2f}")
    if settings.has_peer("open3d"):
        from benchmarks.peers.open3d_multiway import Open3dMultiway

        timing = timed(Open3dMultiway(OPEN3D_VOXEL).merge, survey.scans)
        yield _large_row("Open3D multiway", survey, timing.value.poses, timing.value.groups, timing.seconds, "")


def _large_row(method: str, survey: Survey, poses: np.ndarray, groups: np.ndarray, seconds: float, memory: str) -> Row:
    return {
        "Method": method,
        "Points a station": f"{np.mean(list(map(len, survey.scans))):,.0f}",
        "Worst station": _cell([(groups.max() + 1, survey.errors(poses, groups).max())]),
        "Seconds": figure_text(seconds),
        "Peak memory, GB": memory,
    }


def _few(settings: Settings, survey: Survey) -> Survey:
    count = settings.pick(None, smoke=2)
    return Survey(survey.scans[:count], survey.poses[:count])


def _cell(outcomes: list[tuple[int, float]]) -> str:
    groups, errors = zip(*outcomes, strict=True)
    counts = "" if max(groups) == 1 else f"{' and '.join(map(str, groups))} groups; "
    return counts + _millimetres(max(errors))


def _millimetres(metres: float) -> str:
    return f"{1000 * metres:,.2f} mm"
