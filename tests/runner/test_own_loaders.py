"""A datamodule's own loader, and clouds of the sizes that a network's yaml allows."""

from pathlib import Path

import numpy as np
import pytest
import torch

import alignlab
from alignlab.api.models import load_solver
from alignlab.runner import history

OWN = ["data=own_loader", "model=linear", "trainer=cpu", "trainer.max_epochs=3", "task.scoring.refine=false"]


def test_a_resume_within_an_epoch_neither_repeats_nor_skips_a_sample(plugin, monkeypatch):
    monkeypatch.setattr(history, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    alignlab.run([*OWN, "output_dir=whole"], plugin)
    whole = Path("seen0.txt").rename("whole.txt").read_text().splitlines()
    assert whole[:4] != whole[4:8]
    with monkeypatch.context() as patch:
        patch.setenv("FAULT", "SIGINT")
        with pytest.raises(KeyboardInterrupt):
            alignlab.run([*OWN, "output_dir=broken"], plugin)
    alignlab.run(["ckpt=broken", "trainer=cpu"], plugin)
    assert Path("seen0.txt").read_text().splitlines() == whole
    ours, theirs = (torch.load(f"{name}/last.ckpt")["state_dict"] for name in ("broken", "whole"))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def sizes_seen(network):
    sizes = []
    network.register_forward_pre_hook(lambda _, clouds: sizes.append([tuple(cloud.shape[:2]) for cloud in clouds]))
    return sizes


@pytest.mark.parametrize(
    ("limit", "expected"),
    [([], [[(1, 6000), (1, 70)], [(1, 80), (1, 90)]]), (["+model.inference.most_points=60"], [[(2, 60), (2, 60)]])],
)
def test_a_network_trains_and_is_tested_on_what_its_yaml_says(plugin, limit, expected):
    module = alignlab.build(["model=linear", *limit], plugin)[0]
    sizes, sources, targets = (
        sizes_seen(module.network),
        *([torch.rand(n, 3) for n in own] for own in ((6000, 80), (70, 90))),
    )
    module.step_loss({"source": sources, "target": targets, "pose": torch.eye(4).repeat(2, 1, 1)}).backward()
    module.eval().as_solver().estimate_batch(*([cloud.numpy() for cloud in side] for side in (sources, targets)))
    assert sizes == 2 * expected


def test_an_older_checkpoint_keeps_its_sample_and_its_test_pairs(plugin):
    module = alignlab.build(["model=linear", "seed=3"], plugin)[0]
    del module.header["settings"]["test_seed"]
    torch.save({"alignlab": module.header | {"format": 3}, "state_dict": module.state_dict()}, "old.ckpt")
    solver = load_solver("old.ckpt", "registration", plugin)
    sizes = sizes_seen(solver.network)
    solver.estimate(*np.random.default_rng(0).normal(size=(2, 5001, 3)))
    assert sizes == [[(1, 1024), (1, 1024)]]
    assert alignlab.build(["ckpt=old.ckpt", "train=false"], plugin)[1].test_seed == 3


def test_only_the_test_seed_changes_the_test_pairs(plugin):
    plain, seeded, other = (
        alignlab.build(["experiment=small", seed], plugin)[1] for seed in ("seed=0", "seed=1", "test_seed=1")
    )
    for problem, same, changed in (("test_problem", seeded, other), ("validation_problem", other, seeded)):
        poses = [getattr(data, problem)(0)["pose"] for data in (plain, same, changed)]
        assert np.array_equal(poses[0], poses[1])
        assert not np.allclose(poses[0], poses[2])


@pytest.mark.parametrize("setting", ["+model.inference.most_points=0", "+model.inference.points=9"])
def test_a_bad_limit_is_refused_before_training(plugin, setting):
    with pytest.raises(ValueError, match=r"model\.inference"):
        alignlab.build(["model=linear", setting], plugin)
