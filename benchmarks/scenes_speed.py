"""Time and memory of scene classification: `python -m benchmarks.scenes_speed TABLE`, on a quiet machine."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from alignlab.core.threads import thread_count
from alignlab.io.images import read_image
from alignlab.reports.tables import fill_section, markdown_table, write_csv
from alignlab.runner.configs import Configs, build
from alignlab.runner.job import plan_job
from alignlab.solvers.scenes.affinity import affinity_propagation
from alignlab.solvers.scenes.lbg import albg, lbg, nearest_words
from alignlab.solvers.scenes.sift import DogSift, unit_descriptors

ROOT = Path(__file__).parents[1]
_POINTS, _HELD_OUT, _WORDS, _LANDMARKS, _REPEATS = 100_000, 50_000, 500, 3000, 3
_CROP_COUNTS, _CROP_SIDE = (1300, 13_000), 64
_SCALE_COLUMNS = ("CPU seconds", "Peak memory, MB")


def splits(scratch: Path) -> list[dict[str, Any]]:
    """One whole run of the first split, from the zip to the report, with an empty cache."""
    rows = []
    for preset, model in (("paper", "codebook"), ("dense", "dense")):
        run = ["run", "experiment=scene13", f"model={model}", "budget=quick", f"output_dir={scratch / preset / 'run'}"]
        # The dataset is looked for where it always is, though the cache is another.
        costs = _command([*run, f"data_dir={_scene13_config()['data_dir']}"], scratch / preset)
        rows.append({"Preset": f"`{preset}`", **costs})
    return rows


def words(scratch: Path) -> list[dict[str, Any]]:
    """Builders of one codebook take turns. The error is the mean squared distance of other descriptors to it."""
    import faiss

    images = build(_scene13_config()["data"]).training_set()["images"]
    described = np.vstack(list(images.take(range(0, len(images), 4)).map(DogSift(), lambda d: d[0], "Describing")))
    points, held_out, _ = np.split(np.random.default_rng(0).permutation(described), [_POINTS, _POINTS + _HELD_OUT])
    points, held_out = unit_descriptors(points, root=True), unit_descriptors(held_out, root=True)

    def by_faiss(seed: int) -> Any:
        means = faiss.Kmeans(points.shape[1], _WORDS, niter=20, seed=seed)
        means.train(points)
        return means.centroids

    start = points[np.argsort(-affinity_propagation(points[:_LANDMARKS], 0.5).support)[:_WORDS]]
    builders: dict[str, Callable[[int], Any]] = {
        f"faiss {faiss.__version__}, 20 rounds": by_faiss,
        "LBG": lambda seed: lbg(points, _WORDS, seed),
        "ALBG, given its start": lambda seed: albg(points, start),
    }
    rows = []
    for seed in range(_REPEATS):
        for name, builder in builders.items():
            started = time.perf_counter()
            codebook = builder(seed)
            seconds = time.perf_counter() - started
            error = np.sum((held_out - codebook[nearest_words(held_out, codebook)]) ** 2, axis=1).mean(dtype=float)
            rows.append({"Builder": name, "Seconds": seconds, "Error": error})
    medians = pd.DataFrame(rows).groupby("Builder", sort=False).median().round({"Seconds": 2, "Error": 5})
    return list(medians.reset_index().to_dict("records"))


def scale(scratch: Path) -> list[dict[str, Any]]:
    """`alignlab scenes fit` on small random crops, which give feature rows as wide as those of whole images."""
    images, labels = build(_scene13_config()["data"]).distinct
    pictures = [np.rint(255 * read_image(file, max_side=2 * _CROP_SIDE)).astype(np.uint8) for file in images.sources]
    rng, rows = np.random.default_rng(0), []
    for count in _CROP_COUNTS:
        for number, row in enumerate(rng.integers(len(images), size=count)):
            top, left = (rng.integers(max(1, side - _CROP_SIDE)) for side in pictures[row].shape)
            crop = pictures[row][top : top + _CROP_SIDE, left : left + _CROP_SIDE]
            (folder := scratch / str(count) / labels[row]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(crop).save(folder / f"{number}.pgm")
        fit = ["scenes", "fit", scratch / str(count), "-o", scratch / "model", "--set", f"features.side={_CROP_SIDE}"]
        costs = _command(fit, scratch / f"cache {count}")
        rows.append({"Training images": f"{count:,}", **{key: costs[key] for key in _SCALE_COLUMNS}})
    return rows


def _scene13_config() -> dict[str, Any]:
    return plan_job(["experiment=scene13"], Configs()).config


def _command(arguments: list[Any], cache: Path) -> dict[str, int]:
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "alignlab", *map(str, arguments)], env=os.environ | {"ALIGNLAB_CACHE": str(cache)}
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise RuntimeError(f"alignlab {arguments} failed")
    return {
        "Seconds": round(seconds),
        "CPU seconds": round(usage.ru_utime + usage.ru_stime),
        "Peak memory, MB": round(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)),
        "Cache, MB": round(sum(entry.stat().st_size for entry in cache.rglob("*.entry")) / 2**20),
    }


def main() -> None:
    tables = {table.__name__: table for table in (splits, words, scale)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scenes_speed", description="Fill the scene results.")
    parser.add_argument("table", choices=tables)
    name = parser.parse_args().table
    with TemporaryDirectory() as scratch:
        table = pd.DataFrame(tables[name](Path(scratch)))
    write_csv(table, ROOT / f"benchmarks/results/scenes_{name}.csv")
    text = markdown_table(list(table), table.to_numpy().tolist())
    source = f"`python -m benchmarks.scenes_speed {name}`, on {thread_count()} thread(s)."
    fill_section(ROOT / "docs/results/scenes.md", name, f"{text}\n\n{source}")
    print(text)


if __name__ == "__main__":
    main()
