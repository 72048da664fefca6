import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from alignlab.core.threads import threaded_map
from alignlab.io.descriptor_cache import DescriptorCache
from alignlab.io.image_list import ImageList

ARRAYS = [np.arange(600, dtype=np.uint8).reshape(-1, 3), np.empty((0, 2), np.float32)]


class Brightness:
    colour, max_side = False, 64

    def __init__(self, key="brightness"):
        self.key, self.calls = key, 0

    def __call__(self, image):
        self.calls += 1
        return [image.mean(keepdims=True)]


def brightness(sources, cache, extractor):
    return list(ImageList(sources, cache).map(extractor, lambda arrays: round(255 * arrays[0].item()), ""))


def test_entries_follow_content_and_settings_not_names(tmp_path):
    cache, extractor, one, copy = DescriptorCache(tmp_path), Brightness(), tmp_path / "a.png", tmp_path / "b.png"
    Image.new("L", (4, 4), 10).save(one)
    shutil.copy(one, copy)
    assert brightness([one], cache, extractor) == brightness([copy], cache, extractor) == [10]
    assert extractor.calls == 1
    Image.new("L", (4, 4), 20).save(one)
    assert brightness([one, copy], cache, extractor) == [20, 10]
    assert brightness([copy], cache, other := Brightness("other settings")) == [10]
    assert (extractor.calls, other.calls) == (2, 1)


def test_pillow_images_that_differ_only_in_palette_are_told_apart(tmp_path):
    images = [Image.new("P", (4, 4), (shade,) * 3) for shade in (10, 200)]
    assert brightness(images, DescriptorCache(tmp_path), Brightness()) == [10, 200]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:300] + b"x" + b[301:]])
def test_a_damaged_entry_is_computed_again(tmp_path, damage):
    cache = DescriptorCache(tmp_path)
    cache.put("key", ARRAYS)
    (entry,) = tmp_path.rglob("*.entry")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.get("key") is None
    cache.put("key", ARRAYS)
    np.testing.assert_equal(cache.get("key"), ARRAYS)


def test_a_cache_that_cannot_be_written_warns_once(tmp_path, caplog):
    (tmp_path / "descriptors").write_text("a file in the way")
    images = [np.full((2, 2), shade, np.uint8) for shade in (1, 2, 3)]
    assert brightness(images, DescriptorCache(tmp_path), Brightness()) == [1, 2, 3]
    assert caplog.text.count("not cached") == 1


def test_the_entries_used_longest_ago_go_first(tmp_path):
    cache = DescriptorCache(tmp_path, max_bytes=3000)
    for age, key in enumerate("abc"):
        cache.put(key, ARRAYS)
        os.utime(cache._path(key), (age, age))
    cache.get("a")
    cache.put("d", ARRAYS)
    assert [key for key in "abcd" if cache.get(key)] == ["a", "c", "d"]


def test_two_users_of_one_folder_see_whole_entries_or_none(tmp_path):
    def work(_):
        cache, found = DescriptorCache(tmp_path, max_bytes=3000), []
        for step in range(40):
            cache.put(str(step % 5), ARRAYS)
            found.append(cache.get(str(step % 4)))
        return [arrays for arrays in found if arrays]

    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(work, range(2)):
            assert found
            np.testing.assert_equal(found, [ARRAYS] * len(found))
    assert not list(tmp_path.rglob(".partial*"))


def test_threads_keep_the_order_and_do_not_run_far_ahead(monkeypatch):
    monkeypatch.setattr("alignlab.core.threads.thread_count", lambda: 3)
    started = []
    results = threaded_map(lambda item: started.append(item) or item, range(200))
    assert next(results) == 0
    assert len(started) <= 12
    assert list(results) == list(range(1, 200))
