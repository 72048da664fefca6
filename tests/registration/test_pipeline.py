"""Every caller takes the one pipeline, whose stages can be left out and added to."""

import re
from pathlib import Path

import numpy as np
import pytest

import alignlab
from alignlab.core.errors import InputError
from alignlab.core.poses import apply_pose, invert_pose, mean_displacement
from alignlab.io.clouds.objects import mesh_cloud
from alignlab.solvers import registration
from alignlab.solvers.registration import AutoRegistrar, MultiwayRegistrar, refine_and_verify
from alignlab.solvers.registration.geometry.mesh import MeshSurface
from alignlab.solvers.registration.multiway.settings import MergeSettings
from benchmarks import parts
from benchmarks.scoreboard.doors import DOORS, thin_bracket
from benchmarks.scoreboard.stages import STAGES


@pytest.mark.parametrize(
    "door", [name if "merge" in name else pytest.param(name, marks=pytest.mark.slow) for name in DOORS]
)
def test_a_thin_wall_is_met_on_the_right_face_through_every_door(door):
    bracket = thin_bracket(rays=120, model_points=80_000)
    assert bracket.error(DOORS[door](bracket)) < 0.1


@pytest.mark.slow
def test_a_part_on_a_bench_is_found_only_by_cropping_the_scan():
    rng = np.random.default_rng([3, 7])
    mesh = parts.block(rng)
    points, pose = parts.scan(mesh, rng, rays=130, on_bench=True), parts.random_pose(rng)
    on_part = points[MeshSurface(mesh).closest(points)[0] < 0.2]
    scan, part = apply_pose(invert_pose(pose), points), mesh_cloud(*mesh)
    result = alignlab.register(scan, part)
    assert result.verdict != "failed"
    assert mean_displacement(result.transform @ invert_pose(pose), np.eye(4), on_part) < 0.02
    assert result.overlap == pytest.approx(len(on_part) / len(points), abs=0.08)
    assert alignlab.register(scan, part, AutoRegistrar(settings={"without": "clutter"})).verdict == "failed"


def test_the_stages_that_the_code_asks_for_are_those_that_are_named_and_ablated():
    code = "".join(file.read_text(encoding="utf-8") for file in Path(registration.__file__).parent.rglob("*.py"))
    assert set(re.findall(r'\.runs\("(\w+)"\)', code)) == set(MergeSettings.STAGES) == set(STAGES)


def test_a_result_comes_even_without_any_stage(shapes):
    source, target = shapes.displaced(shapes.rock(600), degrees=150)[0], shapes.rock(600)
    result = AutoRegistrar(settings={"without": list(AutoRegistrar().settings.STAGES)}).register(source, target)
    assert result.verdict == "failed"


def test_settings_are_laid_over_the_defaults_at_any_depth():
    given = {"fine_icp": {"samples": 300}, "voting_passes": [{"verified": 4}], "reach": 1, "first_partners": 3}
    settings, defaults = MultiwayRegistrar(given).settings, MergeSettings()
    assert (settings.fine_icp.samples, settings.fine_icp.kernel_scales) == (300, defaults.fine_icp.kernel_scales)
    assert [(each.verified, each.origins) for each in settings.voting_passes] == [
        (4, defaults.voting_passes[0].origins)
    ]
    assert (settings.reach, settings.first_partners, settings.same_pose) == (1, 3, defaults.same_pose)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"same_pos": 1}, "did you mean 'same_pose'"),
        ({"first_partners": 3}, "unknown setting 'first_partners'"),
        ({"without": "sweep"}, "unknown stage 'sweep'; did you mean 'sweeps'"),
        ({"level_points": 0}, "settings.level_points must be a whole number"),
        ({"reach": "far"}, "settings.reach must be a number"),
        ({"fine_icp": {"kernel_scales": []}}, "settings.fine_icp.kernel_scales must not be empty"),
        ("sweeps", "settings must map names to values"),
    ],
)
def test_a_bad_setting_is_refused_by_name(given, message):
    with pytest.raises(InputError, match=message):
        AutoRegistrar(settings=given)


def test_hydra_reaches_every_setting_without_a_plus():
    words = ["experiment=demo_registration", "model=auto_register"]
    module, _ = alignlab.build([*words, "model.settings.without=[sweeps,gicp]", "model.settings.fine_icp.samples=300"])
    settings = module.as_solver().settings
    assert (settings.without, settings.fine_icp.samples) == (("sweeps", "gicp"), 300)
    with pytest.raises(InputError, match="did you mean 'without'"):
        alignlab.build([*words, "model.settings.withuot=sweeps"])


def test_an_estimate_on_the_wrong_side_of_a_part_fails_against_its_mesh(shapes):
    rng = np.random.default_rng(11)
    mesh = parts.bracket(rng)
    points, auto = parts.scan(mesh, rng, rays=80), AutoRegistrar()
    part = auto.prepare(mesh_cloud(*mesh).surface_points(20_000), mesh=mesh)
    result = refine_and_verify(points, part, shapes.pose(170, 0), refine=True)
    assert (result.verdict, result.confidence) == ("failed", 0)
