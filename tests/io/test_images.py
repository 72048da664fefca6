import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from alignlab.core.errors import InputError
from alignlab.io.images import find_images, read_image, resize
from tests.systems import CAN_LINK

RAMP = np.add.outer(np.arange(0, 120, 4), np.arange(0, 120, 3)).astype(np.uint8)


@pytest.mark.parametrize("suffix", ["png", "PNG", "bmp", "tif", "pgm", "gif", "jpg", "webp"])
@pytest.mark.parametrize("colour", [False, True])
def test_every_format_gives_the_pixels(tmp_path, suffix, colour):
    Image.fromarray(RAMP).save(tmp_path / f"a.{suffix}", quality=100)
    pixels = read_image(tmp_path / f"a.{suffix}", colour=colour)
    assert pixels.shape == RAMP.shape + ((3,) if colour else ())
    assert np.abs((pixels[..., 1] if colour else pixels) - RAMP / 255).max() < 0.02


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, suffix):
    Image.fromarray(RAMP.astype(np.uint16) * 257).save(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(read_image(tmp_path / f"a.{suffix}"), RAMP / 255, atol=1e-6)


def test_a_photo_is_turned_as_its_exif_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RAMP)).save(tmp_path / "a.jpg", exif=exif, quality=100)
    np.testing.assert_allclose(read_image(tmp_path / "a.jpg"), RAMP / 255, atol=0.02)


def test_what_is_transparent_is_white_in_files_and_arrays(tmp_path):
    pixels = np.zeros((2, 2, 4), np.uint8)
    pixels[0, :, 3] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    for source in (tmp_path / "a.png", pixels, Image.fromarray(pixels)):
        np.testing.assert_allclose(read_image(source), [[0, 0], [1, 1]], atol=1e-6)


@pytest.mark.parametrize("array", [RAMP, RAMP.astype(int), RAMP.astype(float), RAMP / 255, np.dstack([RAMP] * 3)])
def test_arrays_of_any_usual_range_agree(array):
    np.testing.assert_allclose(read_image(array), RAMP / 255, atol=1e-6)


def test_a_large_image_is_reduced_by_averaging(tmp_path):
    checks = (np.indices((600, 800)).sum(axis=0) % 2 * 255).astype(np.uint8)
    Image.fromarray(checks).save(tmp_path / "a.png")
    np.testing.assert_allclose(read_image(tmp_path / "a.png", max_side=40), np.full((30, 40), 0.5), atol=0.01)
    assert resize(np.zeros((5, 7, 3), np.float32), (3, 2)).shape == (3, 2, 3)


def test_a_folder_and_its_zip_list_the_same_images_in_natural_order(tmp_path):
    names = ["a/2.png", "a/10.PNG", "b 图.png"]
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in [*names, "notes.txt", "a/._2.png", "__MACOSX/a/2.png", ".thumbnails/1.png"]:
            path = tmp_path / "all" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(RAMP).save(path, "PNG")
            archive.write(path, name)
    if CAN_LINK:
        (tmp_path / "all/a/loop").symlink_to(tmp_path / "all", target_is_directory=True)
    for place in ("all", "all.zip"):
        files = find_images(tmp_path / place)
        assert [file.name for file in files] == names
        np.testing.assert_allclose(read_image(files[2]), RAMP / 255, atol=1e-6)


def test_a_damaged_image_is_named(tmp_path):
    whole = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)).save(whole, "JPEG")
    contents = {"cut.jpg": whole.getvalue()[:900], "empty.png": b"", "script.png": b"%!PS-Adobe-3.0 EPSF-3.0\n"}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=name):
            read_image(tmp_path / name)


def test_an_image_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 20000 20000 255\n\0")
    with pytest.raises(InputError, match="pixels, the limit"):
        read_image(tmp_path / "huge.pgm")
