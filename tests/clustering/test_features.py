"""`--features`, with a small random network in place of DINOv2."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import alignlab
from alignlab.cli import main
from alignlab.core.labels import matched_accuracy

# Of one brightness, so they are all alike in grey.
COLOURS = np.array([[255, 50, 50], [20, 180, 0], [70, 105, 255]])
TRUTH = np.arange(18) % 3
PHOTOS = np.uint8((COLOURS[TRUTH, None, None] + np.random.default_rng(0).normal(0, 8, (18, 20, 20, 3))).clip(0, 255))


def test_the_network_sees_the_files_in_colour(tiny_dinov2, tmp_path, capsys):
    for number, pixels in enumerate(PHOTOS):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    output = tmp_path / "labels.csv"
    assert main(["cluster", str(tmp_path), "-k", "3", "--features", "dinov2", "-o", str(output)]) == 0
    table = pd.read_csv(output)
    assert table["file"].tolist() == [f"{number}.png" for number in range(18)]
    assert matched_accuracy(TRUTH, table["cluster"]) == 1
    assert "18 images, as 160 features of dinov2" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_images_are_aligned_to_a_table_and_new_ones_are_embedded_alike(tiny_dinov2):
    table = np.eye(3)[TRUTH] + np.random.default_rng(0).normal(0, 0.02, (18, 3))
    result = alignlab.align(PHOTOS, table, [[row, row] for row in range(6)], features="dinov2")
    assert TRUTH[result.matches].tolist() == TRUTH.tolist()
    nearest = np.linalg.norm(result.embed_x(PHOTOS[:3])[:, None] - result.x_embedding, axis=2).argmin(axis=1)
    assert TRUTH[nearest].tolist() == [0, 1, 2]


@pytest.mark.parametrize(("features", "message"), [("dinov2", "is for images"), ("dino", "did you mean 'dinov2'")])
def test_features_that_cannot_apply_are_refused(features, message):
    with pytest.raises(ValueError, match=message):
        alignlab.cluster(np.eye(5), features=features)
