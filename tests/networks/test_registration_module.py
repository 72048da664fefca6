import pytest
import torch

from alignlab.lightning_modules.registration.network import RegistrationModule


class Weighted(RegistrationModule):
    def loss(self, batch):
        return (batch["weight"] * batch["source"].sum(dim=(1, 2))).mean()


@pytest.mark.parametrize("sizes", [(5, 5, 5), (5, 7, 5)])
def test_a_users_own_fields_reach_the_loss_whatever_the_clouds_sizes(sizes):
    clouds = [torch.ones(size, 3) / size for size in sizes]
    clouds = torch.stack(clouds) if len(set(sizes)) == 1 else clouds
    batch = {"source": clouds, "target": clouds, "pose": torch.eye(4).repeat(3, 1, 1), "weight": torch.arange(3.0)}
    assert float(Weighted(torch.nn.Linear(1, 1)).step_loss(batch)) == pytest.approx(3)
