"""Time and memory of scene classification: `python -m benchmarks.scenes_speed`, on a quiet machine."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from alignlab.io.images import read_image
from alignlab.solvers.scenes.stages.affinity import affinity_propagation
from alignlab.solvers.scenes.stages.lbg import albg, lbg, nearest_words
from alignlab.solvers.scenes.stages.sift import DogSift, unit_descriptors
from benchmarks.experiments import build_data
from benchmarks.harness import Benchmark, Row, Settings, Table, run_alignlab, timed

_POINTS, _HELD_OUT, _WORDS, _LANDMARKS, _REPEATS = 100_000, 50_000, 500, 3000, 3
_CROP_COUNTS, _CROP_SIDE = (1300, 13_000), 64


def splits(settings: Settings) -> Iterator[Row]:
    """One whole run of the first split, from the zip to the report, with an empty cache."""
    # The dataset is looked for where it always is, though the cache is another.
    place = [] if settings.smoke else [f"data_dir={build_data('experiment=scene13').places.data_dir}"]
    for preset, model in settings.few([("paper", "codebook"), ("dense", "dense")]):
        cache = settings.scratch / f"{preset}-cache"
        words = ["run", *_experiment(settings), f"model={model}", f"output_dir={settings.scratch / preset}", *place]
        cost = run_alignlab(words, {"ALIGNLAB_CACHE": cache})
        yield {
            "Preset": f"`{preset}`",
            "Seconds": round(cost.seconds),
            "CPU seconds": round(cost.cpu_seconds),
            "Peak memory, MB": round(cost.peak_megabytes),
            "Cache, MB": round(sum(entry.stat().st_size for entry in cache.rglob("*.entry")) / 2**20),
        }


def words(settings: Settings) -> Iterator[Row]:
    """Builders of one codebook take turns. The error is the mean squared distance of other descriptors to it."""
    size, others, count = settings.pick((_POINTS, _HELD_OUT, _WORDS), smoke=(400, 100, 8))
    images = build_data(*_experiment(settings)).training_set()["images"]
    described = np.vstack(list(images.take(range(0, len(images), 4)).map(DogSift(), lambda d: d[0], "Describing")))
    points, held_out, _ = np.split(np.random.default_rng(0).permutation(described), [size, size + others])
    points, held_out = unit_descriptors(points, root=True), unit_descriptors(held_out, root=True)

    start = points[np.argsort(-affinity_propagation(points[:_LANDMARKS], 0.5).support)[:count]]
    builders: dict[str, Callable[[int], Any]] = {
        **(_faiss_builder(points, count) if settings.has_peer("faiss") else {}),
        "LBG": lambda seed: lbg(points, count, seed),
        "ALBG, given its start": lambda seed: albg(points, start),
    }
    rounds = [{name: timed(build, seed) for name, build in builders.items()} for seed in range(_REPEATS)]
    for name in builders:
        timings = [each[name] for each in rounds]
        residuals = (held_out - each.value[nearest_words(held_out, each.value)] for each in timings)
        errors = [np.sum(residual**2, axis=1).mean(dtype=float) for residual in residuals]
        seconds = np.median([each.seconds for each in timings])
        yield {"Builder": name, "Seconds": round(seconds, 2), "Error": round(np.median(errors), 5)}


def _faiss_builder(points: Any, count: int) -> dict[str, Callable[[int], Any]]:
    import faiss

    def build(seed: int) -> Any:
        means = faiss.Kmeans(points.shape[1], count, niter=20, seed=seed)
        means.train(points)
        return means.centroids

    return {f"faiss {faiss.__version__}, 20 rounds": build}


def scale(settings: Settings) -> Iterator[Row]:
    """`alignlab scenes fit` on small random crops, which give feature rows as wide as those of whole images."""
    images, labels = build_data(*_experiment(settings)).distinct
    pictures = [np.rint(255 * read_image(file, max_side=2 * _CROP_SIDE)).astype(np.uint8) for file in images.sources]
    rng = np.random.default_rng(0)
    for count in settings.pick(_CROP_COUNTS, smoke=[24]):
        crops = settings.scratch / f"crops-{count}"
        for number, row in enumerate(rng.integers(len(images), size=count)):
            _save_crop(pictures[row], crops / labels[row] / f"{number}.pgm", rng)
        fit = ["scenes", "fit", crops, "-o", f"{crops}-model", "--set", f"features.side={_CROP_SIDE}"]
        cost = run_alignlab(fit, {"ALIGNLAB_CACHE": f"{crops}-cache"})
        yield {
            "Training images": f"{count:,}",
            "CPU seconds": round(cost.cpu_seconds),
            "Peak memory, MB": round(cost.peak_megabytes),
        }


def _save_crop(picture: Any, path: Path, rng: np.random.Generator) -> None:
    top, left = (rng.integers(max(1, side - _CROP_SIDE)) for side in picture.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture[top : top + _CROP_SIDE, left : left + _CROP_SIDE]).save(path)


def _experiment(settings: Settings) -> tuple[str, str]:
    return settings.pick(("experiment=scene13", "budget=quick"), smoke=("experiment=demo_scenes", "budget=smoke"))


BENCHMARK = Benchmark("scenes_speed", __doc__, [Table(splits), Table(words), Table(scale)])

if __name__ == "__main__":
    BENCHMARK.main()
