"""Time and memory of `alignlab.align` on large sets: `python -m benchmarks.alignment_speed`, on a quiet machine.

A Swiss roll is aligned to an S-curve, each made from its own points of the unit square, with ten anchors. The peer is
POT's fused Gromov-Wasserstein solver on all pairs, as `method="fgw"` runs it, on a smaller pair of sets.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

import alignlab
from benchmarks.harness import Benchmark, Row, Settings, Table, in_fresh_process

CASES = (("auto", 50_000), ("auto", 1000), ("fgw", 1000))
ANCHORS = 10


def swiss_roll(square: np.ndarray) -> np.ndarray:
    t = 1.5 * np.pi * (1 + 2 * square[:, 0])
    return np.column_stack([t * np.cos(t), 21 * square[:, 1], t * np.sin(t)])


def s_curve(square: np.ndarray) -> np.ndarray:
    t = 3 * np.pi * (square[:, 0] - 0.5)
    return np.column_stack([np.sin(t), 2 * square[:, 1], np.sign(t) * (np.cos(t) - 1)])


def align_and_place(method: str, size: int) -> tuple[float, float]:
    """The mean error of the matches, and that of as many new samples, which are placed and matched afterwards."""
    u, v, new = np.random.default_rng(0).random((3, size, 2))
    v[:ANCHORS] = u[:ANCHORS]
    result = alignlab.align(swiss_roll(u), s_curve(v), [(row, row) for row in range(ANCHORS)], method)
    new_matches = KDTree(result.y_embedding).query(result.embed_x(swiss_roll(new)))[1]
    errors = np.linalg.norm(v[result.matches] - u, axis=1)[ANCHORS:]
    return errors.mean(), np.linalg.norm(v[new_matches] - new, axis=1).mean()


def large_sets(settings: Settings) -> Iterator[Row]:
    for method, size in settings.pick(CASES, smoke=[("auto", 100)]):
        cost = in_fresh_process(align_and_place, method, size)
        yield {
            "Method": method,
            "Samples a side": f"{size:,}",
            "Seconds": f"{cost.seconds:.1f}",
            "Peak MB": f"{cost.peak_megabytes:.0f}",
            "Error": f"{cost.value[0]:.3f}",
            "Error of new samples": f"{cost.value[1]:.3f}",
        }


BENCHMARK = Benchmark("alignment_speed", __doc__, [Table(large_sets)])

if __name__ == "__main__":
    BENCHMARK.main()
