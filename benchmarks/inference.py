"""MA+CE's inference against its matrix products alone: `python -m benchmarks.inference`, on a quiet machine."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from alignlab.api.models import load_solver
from alignlab.datamodules.procedural_shapes import ProceduralShapes
from alignlab.networks.layers import Attention
from alignlab.reports.tables import fill_section, markdown_table, write_csv
from alignlab.runner.provenance import device_name

_ROUNDS = 25


def matrix_products(network: torch.nn.Module, infer: Callable[[], object]) -> Callable[[], None]:
    """The products of every linear layer and every attention in one inference, into outputs allocated beforehand."""
    shapes: list[tuple[int, int, int, int]] = []

    def note(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        if isinstance(layer, torch.nn.Linear):
            shapes.append((1, inputs[0].numel() // layer.in_features, layer.in_features, layer.out_features))
        elif isinstance(layer, Attention):
            (_, asking, width), answering = inputs[0].shape, inputs[1].shape[1]
            head = width // layer.heads
            shapes.extend([(layer.heads, asking, head, answering), (layer.heads, asking, answering, head)])

    hooks = [layer.register_forward_pre_hook(note) for layer in network.modules()]
    infer()
    for hook in hooks:
        hook.remove()
    operands = {
        (b, m, k, n): (torch.randn(b, m, k), torch.randn(b, k, n), torch.empty(b, m, n)) for b, m, k, n in shapes
    }

    def multiply() -> None:
        for left, right, product in map(operands.__getitem__, shapes):
            torch.bmm(left, right, out=product)

    return multiply


def _milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def main() -> None:
    solver = load_solver("ma_ce", "registration")
    solver.network.cpu()
    problem = ProceduralShapes(0, 1, pairs={}).test_problem(0)

    def infer() -> None:
        solver.estimate(problem["source"], problem["target"])

    multiply = matrix_products(solver.network, infer)
    rows = []
    for threads in sorted({1, torch.get_num_threads()}):
        torch.set_num_threads(threads)
        # In turn, so that any drift in the machine's speed touches both alike.
        whole, products = np.median([[_milliseconds(infer), _milliseconds(multiply)] for _ in range(_ROUNDS)], axis=0)
        rows.append([threads, round(whole), round(products), round(whole / products, 2)])

    header = ["Threads", "A pair of 1,024 points, ms", "Its matrix products alone, ms", "Ratio"]
    here = Path(__file__).parent
    write_csv(
        pd.DataFrame(rows, columns=["threads", "inference_ms", "products_ms", "ratio"]), here / "results/inference.csv"
    )
    source = f"`python -m benchmarks.inference`; {device_name(torch.device('cpu'))}, float32, features included."
    page = here.parent / "docs/results/registration-paper.md"
    fill_section(page, "inference", f"{markdown_table(header, rows)}\n\n{source}")
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
