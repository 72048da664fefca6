"""Fits a perceptron to lists of poses, by the likelihood of the right ones under a softmax over each list."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from alignlab.solvers.registration.auto.learned.network import Layers
from benchmarks.train_verifier.record import Choice

# A list that ends a search counts most. Only there, and after a pass, may the answer be that no pose is right.
_STAGE_WEIGHTS = {"screen": 1.0, "early": 0.15, "final": 1.0, "completed": 0.3}
_STAGES_WITH_NONE = ("early", "final")
_LISTS_PER_STEP = 96
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.1
# Noise on the standardised features, which keeps the fit from leaning on fine differences between scenes.
_FEATURE_NOISE = 0.12


def fit(weighted: Sequence[tuple[Choice, float]], width: int, members: int, steps: int) -> Layers:
    """The layers, as `verifier.forward` takes them, from lists of poses and the weights of their pairs.

    Several perceptrons of one hidden layer are fitted, and their mean is again such a perceptron.
    """
    hidden, outputs = zip(*(_fit_one(weighted, [width], steps, seed) for seed in range(members)), strict=True)
    direct = np.mean([weights[:-width] for weights, _ in outputs], axis=0)
    output = np.vstack([direct, *(weights[-width:] / members for weights, _ in outputs)])
    weights, biases = map(np.hstack, zip(*hidden, strict=True))
    return [(weights, biases), (output, np.mean([biases for _, biases in outputs], axis=0))]


def _fit_one(weighted: Sequence[tuple[Choice, float]], hidden: Sequence[int], steps: int, seed: int) -> Layers:
    choices, shares = zip(
        *(each for each in weighted if each[0].right.any() or each[0].stage in _STAGES_WITH_NONE), strict=True
    )
    stacked = np.vstack([choice.features for choice in choices])
    mean, deviation = stacked.mean(axis=0), stacked.std(axis=0) + 1e-3
    features = torch.from_numpy((stacked - mean) / deviation)
    right = torch.from_numpy(np.concatenate([choice.right for choice in choices]))
    sizes = torch.tensor([len(choice.right) for choice in choices])
    rows = torch.arange(len(features)).split(sizes.tolist())
    weights = torch.tensor([_STAGE_WEIGHTS[choice.stage] for choice in choices]) * torch.tensor(shares)
    none_logits = torch.tensor([0.0 if choice.stage in _STAGES_WITH_NONE else -torch.inf for choice in choices])

    torch.manual_seed(seed)
    network = torch.nn.ModuleList(torch.nn.Linear(len(mean) + ins, outs) for ins, outs in pairwise([0, *hidden, 1]))
    optimiser = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps)
    for _ in range(steps):
        lists = torch.multinomial(weights, _LISTS_PER_STEP, replacement=True)
        batch = torch.cat([rows[index] for index in lists.tolist()])
        inputs = features[batch] + _FEATURE_NOISE * torch.randn(len(batch), len(mean))
        values = inputs[:, :0]
        for layer in network:
            values = layer(torch.cat([inputs, values.relu()], dim=1))
        loss = _loss(values[:, 0], right[batch], sizes[lists], none_logits[lists])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()

    layers = []
    for layer in network:
        matrix, biases = (values.detach().double().numpy() for values in layer.parameters())
        matrix[:, : len(mean)] /= deviation
        layers.append((matrix.T, biases - matrix[:, : len(mean)] @ mean))
    return layers


def _loss(logits: torch.Tensor, right: torch.Tensor, sizes: torch.Tensor, none_logits: torch.Tensor) -> torch.Tensor:
    """The mean negative log of the chance given to a list's right poses, or to none where it has none."""
    odds, lists = logits.double().exp(), torch.repeat_interleave(sizes)
    zeros = torch.zeros(len(sizes), dtype=torch.float64)
    total, correct = zeros.index_add(0, lists, odds), zeros.index_add(0, lists, odds * right)
    return ((total + none_logits.exp()).log() - torch.where(correct > 0, correct, 1).log()).mean()
