import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from alignlab.api.models import load_solver
from alignlab.core.matches import inlier_ratio
from alignlab.core.poses import apply_pose, make_pose, mean_displacement
from alignlab.core.torch_checkpoints import load_checkpoint
from alignlab.lightning_modules.registration.descriptor import DescriptorModule
from alignlab.lightning_modules.registration.scoring import RegistrationScoring
from alignlab.networks import cylinder_features as features
from alignlab.networks.batch_renorm import BatchRenorm
from alignlab.networks.cylinder_net import CylinderNet
from alignlab.runner.recipes import pretrained_path
from alignlab.solvers.registration.descriptor_matcher import DescriptorMatcher
from tests.rooms import Room, furniture

ROOM = Room(4, 3, furniture(np.random.default_rng(0), 9, 4, 3))
SCANS = [ROOM.scan([0, 0], heading, np.random.default_rng(heading), pixels=110) for heading in (0, 30)]
POSE = make_pose(Rotation.random(rng=1).as_matrix(), np.array([3.0, -2, 5]))
ROWS = np.arange(0, 4000, 100)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_descriptors_ignore_pose_and_order_but_tell_left_from_right():
    network, order = CylinderNet(width=16).eval(), np.random.default_rng(0).permutation(len(SCANS[0]))
    plain = network.describe(SCANS[0], ROWS)
    moved = network.describe(apply_pose(POSE, SCANS[0])[order], order.argsort()[ROWS])
    mirrored = network.describe(SCANS[0] * [-1, 1, 1], ROWS)
    same, other = (np.median(np.linalg.norm(each - plain, axis=1)) for each in (moved, mirrored))
    assert same < 1e-4
    assert other > 100 * same


def test_turning_features_over_is_what_the_opposite_normal_gives():
    offsets, normals, weights = torch.randn(5, 3, 30), torch.randn(5, 3, 30), torch.rand(5, 1, 30)
    half_turn = torch.tensor([1.0, -1, -1])[:, None]
    opposite = features._binned(half_turn * offsets, half_turn * normals, weights, 8)
    turned = features.turned_over(features._binned(offsets, normals, weights, 8))
    torch.testing.assert_close(turned[:, -torch.arange(8)], opposite, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("cloud", [np.zeros((4, 3)), np.eye(3), np.outer(np.arange(50.0), [1, 0, 0])])
def test_degenerate_clouds_get_finite_descriptors(cloud):
    assert np.isfinite(CylinderNet(width=4).eval().describe(cloud, np.arange(3))).all()


def test_renormalised_values_are_the_same_in_training_and_testing():
    norm, batches = BatchRenorm(3), torch.randn(4, 200, 3) * 3 + torch.arange(4.0)[:, None, None]
    for batch in batches:
        trained = norm(batch)
    rows = batches.flatten(0, 1)
    torch.testing.assert_close(trained, norm.eval()(batches[-1]), atol=1e-5, rtol=1e-5)
    torch.testing.assert_close(trained, (batches[-1] - rows.mean(0)) / rows.std(0, correction=0), atol=1e-4, rtol=1e-4)


def test_training_picks_more_partners_than_the_same_steps_at_a_rate_of_zero():
    pair = {"source": SCANS[0][::2], "target": apply_pose(POSE, SCANS[1][::2]), "pose": POSE}
    errors = []
    for rate in (0, 0.01):
        torch.manual_seed(0)
        module = DescriptorModule(CylinderNet([0.2], width=16), anchors=64)
        optimizer = torch.optim.Adam(module.parameters(), rate)
        for _ in range(25):
            optimizer.zero_grad()
            module.loss({key: [value] for key, value in pair.items()}).backward()
            optimizer.step()
        with torch.no_grad():
            errors += module.eval().validation_errors([pair])
    assert errors[1] < errors[0] - 0.1


def test_a_pair_without_overlap_teaches_nothing_and_spoils_no_other():
    module, cloud = DescriptorModule(CylinderNet(width=4), anchors=8), SCANS[0][:300]
    assert module.loss({"source": [cloud], "target": [cloud + 100], "pose": [np.eye(4)]}) == 0
    apart = {"source": cloud, "target": cloud + 100, "pose": np.eye(4)}
    assert module.validation_errors([apart]) == [1]
    gradients = []
    for targets in ([cloud], [cloud, cloud + 100]):
        torch.manual_seed(0)
        batch = {"source": [cloud] * len(targets), "target": targets, "pose": [np.eye(4)] * len(targets)}
        loss = module.eval().loss(batch)
        gradients.append(torch.autograd.grad(len(targets) * loss, list(module.parameters())))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("base", [object, DescriptorMatcher])
def test_a_solver_with_a_network_inside_is_scored_on_its_own_pose(base):
    class Solver(base):
        descriptor, keypoints, unit, poses = CylinderNet(width=4), 10, None, 1

        def __init__(self):
            pass

        def estimate(self, source, target, seed=0):
            return POSE

    pair = {"source": SCANS[0][:300], "target": apply_pose(POSE, SCANS[0][:300]), "pose": POSE}
    (row,) = RegistrationScoring(refine=False).score_batch(Solver(), [pair])
    assert row["rmse"] == 0


def test_the_shipped_weights_are_small_and_register_an_unseen_room_in_millimetres():
    assert pretrained_path("cylinder_net").stat().st_size < 1e6
    assert load_checkpoint(pretrained_path("cylinder_net"))["alignlab"]["choices"]["experiment"] == "3dmatch_train"
    source, target = 1000 * SCANS[0], apply_pose(POSE, 1000 * SCANS[1])
    settings = {"model.inference.keypoints": 800, "model.inference.poses": 3}
    solver = load_solver("cylinder_net", "registration", settings=settings)
    assert inlier_ratio(source, target, solver.match(source, target), POSE, 100) > 0.2
    poses = solver.estimate(source, target)
    assert poses.shape == (3, 4, 4)
    assert mean_displacement(poses[0], POSE, source) < 100
