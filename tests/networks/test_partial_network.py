import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from scipy.stats import kstest

from alignlab.core.poses import apply_pose, make_pose, mean_displacement
from alignlab.datamodules.pairs import PairProtocol, make_pairs
from alignlab.datamodules.procedural_shapes import procedural_shape
from alignlab.lightning_modules.registration import partial
from alignlab.lightning_modules.registration.partial import PartialModule
from alignlab.networks.estimator import NetworkEstimator
from alignlab.networks.geometric_attention import GeometricAttention
from alignlab.networks.layers import Attention
from alignlab.networks.local_features import local_feature_count, local_features
from alignlab.networks.match_fitting import mean_fit, robust_fit
from alignlab.networks.partial_network import PartialNetwork

SMALL = {"width": 24, "heads": 3, "blocks": 1, "attention_hidden": 16, "descriptor": 8}
SCALES = (0.15, 0.4, 1.0)
SHAPE = procedural_shape(0, 300).astype(float)
SHAPE = (SHAPE - SHAPE.mean(axis=0)) / np.sqrt(SHAPE.var(axis=0).sum())
POSE = make_pose(Rotation.random(rng=1).as_matrix(), np.array([0.3, -0.2, 0.5]))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def batch(*clouds):
    return torch.tensor(np.array(clouds), dtype=torch.float32)


def test_local_features_ignore_the_pose_but_not_a_mirror():
    own, moved, mirrored = local_features(batch(SHAPE, apply_pose(POSE, SHAPE), SHAPE * [1, 1, -1]), SCALES)
    assert own.shape == (300, local_feature_count(3))
    torch.testing.assert_close(moved, own, atol=5e-3, rtol=0)
    handed = 2 * len(SCALES) ** 2
    torch.testing.assert_close(mirrored[:, :-handed], own[:, :-handed], atol=5e-3, rtol=0)
    torch.testing.assert_close(mirrored[:, -handed:], -own[:, -handed:], atol=5e-3, rtol=0)
    assert own[:, -handed:].abs().mean() > 0.01


def test_local_features_are_moments_under_a_window():
    features = local_features(batch(SHAPE), SCALES, torch.tensor([[7]]))[0, 0].numpy()
    for place, scale in enumerate(SCALES):
        offsets = (SHAPE - SHAPE[7]) / scale
        window = np.exp(-0.5 * (offsets**2).sum(axis=1))
        assert features[3 + place] == pytest.approx(np.linalg.norm(np.average(offsets, 0, window)), abs=1e-3)
        assert features[6 + place] ** 2 == pytest.approx(np.cov(offsets.T, aweights=window, ddof=0).trace(), abs=1e-3)


def test_geometric_attention_sees_the_shape_and_not_its_pose():
    attention, values = GeometricAttention(Attention(12, 3)), torch.randn(1, 300, 12).expand(3, -1, -1)
    own, moved, stretched = attention(values, values[:, :100], batch(SHAPE, apply_pose(POSE, SHAPE), SHAPE * [2, 1, 1]))
    torch.testing.assert_close(moved, own, atol=1e-3, rtol=0)
    assert (stretched - own).abs().mean() > 0.02


@pytest.mark.parametrize(
    ("fit", "wrong_share", "finds"), [(mean_fit, 0, True), (mean_fit, 0.8, False), (robust_fit, 0.8, True)]
)
def test_only_the_robust_fit_survives_mostly_wrong_matches(fit, wrong_share, finds):
    rng = np.random.default_rng(0)
    partners = np.where(rng.random(300) < wrong_share, rng.integers(300, size=300), np.arange(300))
    affinity, odds = 30 * torch.eye(300)[partners][None] + torch.rand(1, 300, 300), torch.zeros(1, 300)
    found = fit(batch(SHAPE), batch(apply_pose(POSE, SHAPE)), affinity, odds, odds)[0].double().numpy()
    assert (mean_displacement(found, POSE, SHAPE) < 0.02) == finds


def test_the_result_follows_the_pose_units_and_order_of_the_clouds():
    estimator = NetworkEstimator(PartialNetwork(**SMALL).eval())
    target = 1000 * np.random.default_rng(0).permutation(apply_pose(POSE, SHAPE)) + [386000, 5819000, 30]
    found = apply_pose(estimator.estimate(1000 * SHAPE, target), 1000 * SHAPE)
    np.testing.assert_allclose((found - [386000, 5819000, 30]) / 1000, apply_pose(POSE, SHAPE), atol=0.01)


@pytest.mark.parametrize("points", [3, 30])
def test_degenerate_clouds_give_proper_poses(points):
    line = torch.linspace(-1, 1, points)[:, None] * torch.tensor([1.0, 0, 0])
    clouds = torch.stack([torch.zeros(points, 3), line, torch.randn(points, 3) * torch.tensor([1, 1, 0])])
    with torch.no_grad():
        (poses,) = PartialNetwork(**SMALL).eval()(clouds, clouds.flip(1))
    torch.testing.assert_close(torch.linalg.det(poses), torch.ones(3, dtype=torch.float64), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "switch",
    [{}, {"local": False}, {"geometric": False}, {"components": 16}, {"overlap": False}, "pose", "bfloat16"],
    ids=str,
)
def test_every_switch_learns_one_batch(switch):
    network = PartialNetwork(**SMALL, **(switch if isinstance(switch, dict) else {}))
    module = PartialModule(network=network, supervise_shares=switch != "pose", points=48)
    protocol = PairProtocol(points=150, resample=True, keep=0.8)
    pairs = make_pairs(batch(SHAPE, SHAPE[::-1]) / 2, protocol, torch.Generator().manual_seed(0))
    optimiser, losses = torch.optim.Adam(network.parameters(), 0.005), []
    for _ in range(15):
        with torch.autocast("cpu", torch.bfloat16, enabled=switch == "bfloat16"):
            losses.append(module.loss(pairs))
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.9 * losses[0]


def test_the_sample_of_an_ordered_scan_is_not_one_corner():
    line = torch.linspace(0, 100, 5000)[None, :, None] * torch.ones(3)
    for rows in partial._sample(line, line, 200, torch.Generator().manual_seed(0)):
        assert kstest(rows[0, :100].numpy() / 5000, "uniform").pvalue > 0.01
