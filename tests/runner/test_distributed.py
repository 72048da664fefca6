import json
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

TWO_CPUS = ["trainer=ddp", "trainer.accelerator=cpu", "trainer.devices=2"]


def scored(folder):
    return pd.read_csv(Path(folder, "samples.csv")).drop(columns="milliseconds")


@pytest.mark.slow
def test_two_processes_score_an_odd_number_of_batches_like_one(run, trained):
    scoring = [f"ckpt={trained}", "train=false", "data.eval_batch_size=2"]
    run(*scoring, "output_dir=alone")
    metrics = run(*scoring, "trainer.devices=2", "output_dir=a")
    assert json.loads(Path("a/run.json").read_text())["processes"] == 2
    assert len(scored("a")) == 5
    pd.testing.assert_frame_equal(scored("a"), scored("alone"))
    assert metrics["test/rmse"] == pytest.approx(scored(trained)["rmse"].mean(), rel=1e-4)


@pytest.mark.slow
def test_every_job_of_a_sweep_trains_on_two_processes_and_scores_the_whole_set(command, run):
    command("-m", "model=centroids,tiny", *TWO_CPUS, "output_dir=sweep")
    assert [len(scored(file.parent)) for file in Path("sweep").glob("*/metrics.json")] == [5, 5]
    (network,) = Path("sweep").glob("*tiny*")
    record = json.loads((network / "run.json").read_text())
    assert (record["processes"], record["steps"]) == (2, 9)
    run(f"ckpt={network}", "train=false", "output_dir=alone")
    pd.testing.assert_frame_equal(scored("alone"), scored(network))


@pytest.mark.slow
def test_two_nodes_on_loopback_share_out_a_datamodules_own_loaders(start):
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    overrides = [
        "data=own_loader",
        "model=linear",
        "trainer=cpu",
        "trainer.max_epochs=2",
        "trainer.num_nodes=2",
        "output_dir=a",
    ]
    nodes = [start(*overrides, NODE_RANK=str(rank), **meeting) for rank in range(2)]
    try:
        outputs = [node.communicate(timeout=300)[0] for node in nodes]
    finally:
        for node in nodes:
            node.kill()
    assert [node.returncode for node in nodes] == [0, 0], outputs
    assert json.loads(Path("a/run.json").read_text())["processes"] == 2
    assert scored("a")["id"].tolist() == [0, 1, 2]
    epochs = np.hstack([np.loadtxt(f"seen{rank}.txt").reshape(2, 4) for rank in range(2)])
    assert np.sort(epochs).tolist() == [list(range(8))] * 2
    assert epochs[0].tolist() != epochs[1].tolist()
