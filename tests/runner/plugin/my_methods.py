"""A user's own code: a solver, faulty networks, and a whole task with a dataset and a solver that is fitted."""

import os
import signal
from pathlib import Path

import numpy as np
import torch
from hydra.core.hydra_config import HydraConfig
from pytorch_lightning import Callback

from alignlab.core import torch_poses
from alignlab.core.poses import make_pose
from alignlab.datamodules.base import ExperimentData
from alignlab.lightning_modules.method import Scoring
from alignlab.lightning_modules.metrics import ColumnMean
from alignlab.lightning_modules.registration.mixture import MixtureModule
from alignlab.lightning_modules.registration.network import RegistrationModule


class Centroids:
    def __init__(self, crash=False, share=1.0):
        self.share = share
        if crash:
            os._exit(9)

    def estimate(self, source, target, seed=0):
        return make_pose(np.eye(3), self.share * (target.mean(axis=0) - source.mean(axis=0)))


class Faulty(MixtureModule):
    """Sends itself the signal FAULT at step 5, or makes that step's clouds NaN."""

    def loss(self, batch):
        fault = os.environ.get("FAULT")
        if self.global_step == 5 and fault == "NAN":
            self.network.attention.pointwise[0].norm.running_mean.fill_(torch.nan)
            batch = {**batch, "source": batch["source"] * torch.nan}
        elif self.global_step == 5 and fault:
            signal.raise_signal(signal.Signals[fault])
        return super().loss(batch)


class Linear(torch.nn.Module):
    """A network as a user would write it: in float32, with no care for the precision of what it is given."""

    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 3)

    def forward(self, source, target, source_rows=None, target_rows=None):
        shift = self.layer(target.mean(dim=1) - source.mean(dim=1))
        pose = torch_poses.make_pose(torch.eye(3).expand(len(shift), 3, 3), shift)
        return (pose,)


class LinearModule(RegistrationModule):
    def loss(self, batch):
        if "number" in batch:
            if self.global_step == 6 and "FAULT" in os.environ:
                signal.raise_signal(signal.Signals[os.environ["FAULT"]])
            with Path(f"seen{self.global_rank}.txt").open("a") as seen:
                print(*batch["number"].tolist(), file=seen)
        return (self.predict(batch)[0] - batch["pose"]).square().mean()


class NoisyPairs(torch.utils.data.Dataset):
    def __init__(self, count):
        self.clouds = np.random.default_rng(0).normal(size=(count, 40, 3))

    def __len__(self):
        return len(self.clouds)

    def __getitem__(self, number):
        noise = np.random.normal(size=3) * torch.rand(3).numpy()  # noqa: NPY002
        return {
            "source": self.clouds[number],
            "target": self.clouds[number] + noise,
            "pose": np.eye(4),
            "number": number,
        }


class OwnLoader(ExperimentData):
    """Plain loaders: one that shuffles and draws from the global generators, and one that gives no `id`."""

    def describe(self):
        return {"dataset": "noise"}

    def training_batches(self):
        return torch.utils.data.DataLoader(NoisyPairs(8), batch_size=2, shuffle=True)

    def test_dataloader(self):
        return torch.utils.data.DataLoader(NoisyPairs(self.test_size()))

    def test_size(self):
        return 3

    def test_problem(self, number):
        return NoisyPairs(3)[number] | {"name": "", "tolerance": 1}


class Counting(Callback):
    def __init__(self, file):
        self.file, self.batches = Path(file), 0

    def on_train_batch_end(self, *_):
        self.batches += 1
        self.file.write_text(str(self.batches))


class Greeting(Callback):
    def on_test_end(self, *_):
        Path(HydraConfig.get().runtime.output_dir, "hello.txt").write_text(HydraConfig.get().runtime.choices.model)


class Numbers(ExperimentData):
    def describe(self):
        return {"dataset": "<script>alert(1)</script>"}

    def training_set(self):
        return {"values": [1.0, 2.0, 6.0]}

    def test_size(self):
        return 3

    def test_problem(self, number):
        return {"value": float(number)}


class MeanGuesser:
    def fit(self, values):
        with Path("fits.txt").open("a") as log:
            log.write("fit\n")
        self.mean_ = float(np.mean(values))

    def state_dict(self):
        return {"mean": torch.tensor(self.mean_)}

    def load_state_dict(self, state):
        self.mean_ = float(state["mean"])


class GuessScoring(Scoring):
    def score(self, solver, problem):
        return {"name": "=1+1", "error": solver.mean_ - problem["value"]}

    def metrics(self):
        return {"error": ColumnMean("error")}
