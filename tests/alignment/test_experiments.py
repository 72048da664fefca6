import numpy as np
import pytest

import alignlab
from alignlab.api.models import load_solver
from alignlab.core.errors import InputError, MissingDataError
from alignlab.lightning_modules.alignment import AlignmentScoring
from alignlab.runner.configs import Configs
from alignlab.runner.instantiation import build
from alignlab.runner.planning import plan_job


def dataset(experiment, *overrides):
    return build(plan_job([f"experiment={experiment}_alignment", *overrides], Configs()).config["data"])


def mean_score(data, method, column):
    solver, scoring = load_solver(method, "alignment"), AlignmentScoring()
    return np.mean([scoring.score(solver, data.test_problem(number))[column] for number in range(data.test_size())])


def test_a_subsampled_problem_is_shuffled_and_its_anchors_and_partners_are_true():
    data = dataset("demo", "data.keep=60", "data.anchors=5", "data.draws=2")
    problem = data.test_problem(0)
    x, y, (a, b), partners = problem["x_truth"], problem["y_truth"], problem["anchors"].T, problem["partners"]
    assert (len(x), len(y), len(a)) == (60, 60, 5)
    assert (np.diff(x) < 0).sum() > 20
    np.testing.assert_array_equal(x[a], y[b])
    np.testing.assert_array_equal(partners >= 0, np.isin(x, y))
    np.testing.assert_array_equal(x[partners >= 0], y[partners[partners >= 0]])
    np.testing.assert_array_equal(data.test_problem(0)["x_truth"], x)
    assert set(data.test_problem(1)["x_truth"]) != set(x) != set(y)


def test_even_anchors_are_even():
    problem = dataset("demo", "data.anchors=5", "data.spacing=even").test_problem(0)
    np.testing.assert_allclose(np.diff(np.sort(problem["x_truth"][problem["anchors"][:, 0]])), 30 * 270 / 149)


def test_too_many_anchors_are_refused():
    with pytest.raises(InputError, match="more rows than the two sets share"):
        dataset("demo", "data.anchors=150").test_problem(0)


def test_the_demo_is_scored_with_and_without_its_anchors(tmp_path):
    metrics = alignlab.run(["experiment=demo_alignment", "model=glma", f"output_dir={tmp_path}"])
    assert metrics["test/angle_error_with_anchors"] == pytest.approx(metrics["test/angle_error"] * 147 / 150)
    assert 0 < metrics["test/foscttm"] < 0.4
    assert "The median draw" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("layout", ["pose/Clip{who:02}_pose_{angle}.png", "FacePix/{who}({angle}).jpg"])
def test_facepix_in_both_layouts(tmp_path, turning, save_picture, layout):
    with pytest.raises(MissingDataError, match="cubic"):
        dataset("facepix", f"data_dir={tmp_path}").describe()
    for who, angle in [(who, angle) for who in (1, 2) for angle in range(-90, 91, 6)] + [(1, 1)]:
        picture = turning([np.radians(angle)], arm=0.2 + who / 20)[0]
        save_picture(picture, tmp_path / "facepix" / layout.format(who=who, angle=angle))
    save_picture(picture, tmp_path / "facepix/light/Clip01_dark_0.png")
    data = dataset("facepix", f"data_dir={tmp_path}", "data.draws=1")
    assert data.describe()["images"] == 63
    assert sorted(data.test_problem(0)["y_truth"]) == list(range(-90, 91, 6))
    assert mean_score(data, "auto", "angle_error") == 0


def test_pointing04_is_cropped_to_the_face_and_to_three_tilts(tmp_path, save_picture):
    picture = np.zeros((40, 60))
    picture[10:30, 35:45] = 1
    for stem in (f"personne0{who}1{n:02}{pose}" for who in "12" for n, pose in enumerate(["+0-15", "-15+30", "+60+0"])):
        save_picture(picture, tmp_path / f"pointing04/{stem}.png")
        (tmp_path / f"pointing04/{stem}.txt").write_text(f"{stem}.png\n\nFace\n40\n20\n10\n20\n")
    # The archive's extra frontal views, which have no boxes.
    save_picture(picture, tmp_path / "pointing04/Front/personne01146+0+0.png")
    save_picture(picture, tmp_path / "pointing04/Front/personne02146+0+0.png")
    problem = dataset("pointing04", f"data_dir={tmp_path}", "data.anchors=1").test_problem(0)
    assert sorted(problem["x_truth"]) == [-15, 30]
    np.testing.assert_allclose(problem["x"], np.ones((2, 32, 32)))


def test_two_views_with_and_without_partners(tmp_path):
    (tmp_path / "two_views").mkdir()
    labels, rows = np.repeat(["a", "b", "c"], 20), np.random.default_rng(0).normal(size=(60, 3))
    rows += 20 * np.eye(3).repeat(20, axis=0)
    np.savez(tmp_path / "two_views/paired.npz", x=rows, y=2 * rows[:, ::-1], labels=labels)
    np.savez(tmp_path / "two_views/unpaired.npz", x=rows, y=rows[:30], labels=labels, labels_y=labels[:30])
    words = [f"data_dir={tmp_path}", "data.anchors=10", "data.draws=1"]
    data = dataset("two_views", *words)
    paired, unpaired = map(data.test_problem, range(data.test_size()))
    assert np.mean(paired["partners"] == np.arange(60)) < 0.2
    np.testing.assert_array_equal(paired["y"][paired["partners"]], 2 * paired["x"][:, ::-1])
    a, b = unpaired["anchors"].T
    assert (unpaired["x_truth"][a] == unpaired["y_truth"][b]).all()
    assert len(set(b)) == 10
    assert (unpaired["partners"] == -1).all()
    metrics = alignlab.run(["experiment=two_views_alignment", "model=procrustes", *words, f"output_dir={tmp_path}/run"])
    assert (metrics["test/exact"], metrics["test/foscttm"]) == (1, 0)
    np.savez(tmp_path / "two_views/paired.npz", x=rows)
    with pytest.raises(InputError, match="must hold the arrays"):
        dataset("two_views", *words).test_problem(0)


@pytest.mark.slow
def test_coil20_subsampled(real_data):
    data = dataset("coil20", "data.pairs=[[1,4],[1,13]]", "data.keep=48", "data.draws=1")
    assert mean_score(data, "auto", "angle_error") < 15 < mean_score(data, "glma", "angle_error")


@pytest.mark.slow
def test_scgem_without_anchors(real_data, tmp_path):
    metrics = alignlab.run(["experiment=cells_alignment", "budget=smoke", f"output_dir={tmp_path}"])
    assert metrics["test/foscttm"] < 0.25
    assert "test/angle_error" not in metrics
