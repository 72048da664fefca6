"""Time and memory of `alignlab.align` on large sets: `python -m benchmarks.alignment_speed`, on a quiet machine.

A Swiss roll is aligned to an S-curve, each made from its own points of the unit square, with ten anchors. The peer is
POT's fused Gromov-Wasserstein solver on all pairs, as `method="fgw"` runs it, on a smaller pair of sets.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.spatial import KDTree

import alignlab

CASES = (("auto", 50_000), ("auto", 1000), ("fgw", 1000))
ANCHORS = 10


def swiss_roll(square: np.ndarray) -> np.ndarray:
    t = 1.5 * np.pi * (1 + 2 * square[:, 0])
    return np.column_stack([t * np.cos(t), 21 * square[:, 1], t * np.sin(t)])


def s_curve(square: np.ndarray) -> np.ndarray:
    t = 3 * np.pi * (square[:, 0] - 0.5)
    return np.column_stack([np.sin(t), 2 * square[:, 1], np.sign(t) * (np.cos(t) - 1)])


def measure(method: str, size: int) -> dict[str, str]:
    """In a fresh process, imports included. As many new samples as fitted ones are then placed and matched."""
    u, v, new = np.random.default_rng(0).random((3, size, 2))
    v[:ANCHORS] = u[:ANCHORS]
    started = time.perf_counter()
    result = alignlab.align(swiss_roll(u), s_curve(v), [(row, row) for row in range(ANCHORS)], method)
    new_matches = KDTree(result.y_embedding).query(result.embed_x(swiss_roll(new)))[1]
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {
        "Method": method,
        "Samples a side": f"{size:,}",
        "Seconds": f"{seconds:.1f}",
        "Peak MB": f"{peak:.0f}",
        "Error": f"{np.linalg.norm(v[result.matches] - u, axis=1)[ANCHORS:].mean():.3f}",
        "Error of new samples": f"{np.linalg.norm(v[new_matches] - new, axis=1).mean():.3f}",
    }


def main() -> None:
    rows = []
    for case in CASES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows.append(pool.submit(measure, *case).result())
            print(rows[-1], flush=True)
    # Only now, because it loads Lightning, and a child starts with its parent's peak of memory.
    from benchmarks.papers.alignment import publish

    publish("speed", rows)


if __name__ == "__main__":
    main()
