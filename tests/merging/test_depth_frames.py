"""Depth images: their camera, their scale and their colours."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import alignlab
from alignlab.core.errors import InputError
from alignlab.core.multiway import Merge
from alignlab.core.poses import invert_pose, make_pose
from alignlab.datamodules.scan_pairs import random_move
from alignlab.io.clouds import read_cloud
from alignlab.io.clouds.fields import colours
from alignlab.io.scans.cameras import as_intrinsics
from tests.systems import native

pytestmark = pytest.mark.usefixtures("here")

PINHOLE = (50.0, -40.0, 15.5, 11.5)
CAMERA_FILES = {
    "camera.json": '{"FX": 50, "fy": -40, "cx": 15.5, "cy": 11.5, "width": 32, "height": 24}',
    "realsense_intrinsics.json": '{"fx": 50, "fy": -40, "ppx": 15.5, "ppy": 11.5, "depth_scale": 0.001}',
    "camera_intrinsic.json": '{"intrinsic_matrix": [50, 0, 0, 0, -40, 0, 15.5, 11.5, 1]}',
    "camera-intrinsics.txt": "50 0 15.5\r\n0 -40 11.5\r\n0 0 1\r\n",
    "Intrinsics.csv": "fx;cx;fy;cy\n50;15,5;-40;11,5\n",
    "intrinsics.txt": "cx = 15.5\ncy = 11.5\nfx = 50\nfy = -40\n",
    "intrinsic/intrinsic_depth.txt": "50 0 15.5 0\n0 -40 11.5 0\n0 0 1 0\n0 0 0 1\n",
    "camera.yml": "%YAML:1.0\n---\ncamera_matrix: !!opencv-matrix\n  data: [50., 0, 15.5, 0, -40, 11.5, 0, 0, 1]\n",
}


def write_depths(folder):
    Path(folder).mkdir(parents=True)
    depths = np.random.default_rng(0).integers(900, 3000, (24, 32)).astype(np.uint16)
    for number in (2, 10):
        depths[-1, :number] = 0
        Image.fromarray(depths).save(f"{folder}/{number}.png")
        Image.new("RGB", (32, 24)).save(f"{folder}/{number}.color.png")


@pytest.mark.parametrize("name", CAMERA_FILES)
def test_depth_images_find_their_camera(marked, name):
    write_depths("set/depth")
    Path("set/intrinsic").mkdir()
    Path("set", name).write_text(CAMERA_FILES[name])
    Path("set/depth.txt").write_text("2 depth/2.png\n")
    assert as_intrinsics(f"set/{name}").pinhole == PINHOLE
    assert alignlab.merge("set", "model.ply").names == (native("set/depth/2.png"), native("set/depth/10.png"))
    z = np.asarray(Image.open("set/depth/2.png"))[1, 3] / 1000
    assert np.allclose(read_cloud("model.ply").points[35], [(3 - 15.5) * z / 50, (1 - 11.5) * z / -40, z])


def test_a_damaged_depth_image_is_named(marked):
    write_depths("depth")
    Path("depth/5.png").touch()
    assert list(alignlab.merge("depth", intrinsics=PINHOLE).unreadable) == [native("depth/5.png")]


def test_intrinsics_may_be_given_and_are_never_guessed(marked):
    write_depths("a/b/depth")
    with pytest.raises(InputError, match="--intrinsics"):
        alignlab.merge("a/b/depth")
    alignlab.merge("a/b/depth", "1.ply", intrinsics="50, -40, 15.5, 11.5")
    alignlab.merge("a/b/depth", "5.ply", intrinsics=PINHOLE, depth_scale=5000)
    assert np.allclose(read_cloud("1.ply").points, 5 * read_cloud("5.ply").points)
    wrong_size = json.loads(CAMERA_FILES["camera.json"]) | {"width": 640}
    for bad, cause in ((wrong_size, "32 x 24"), ("1,2,3", "must give"), ((0, 1, 2, 3), "pixels"), ({}, "must give")):
        with pytest.raises(InputError, match=cause):
            alignlab.merge("a/b/depth", intrinsics=bad)
    Path("a/b/camera.json").write_text(CAMERA_FILES["camera.json"])
    Path("a/b/intrinsics.txt").write_text("60 60 15 11\n")
    with pytest.raises(InputError, match="different cameras"):
        alignlab.merge("a/b/depth")
    Path("a/b/depth/camera.json").write_text("{")
    with pytest.raises(InputError, match=r"depth.camera\.json: it is not valid"):
        alignlab.merge("a/b/depth")


def write_frames(*names):
    """Walls that face the camera, each a little further away."""
    for number, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((24, 32), 2000 + number, np.uint16)).save(name)


@pytest.mark.parametrize("factor", [0.5, 1.5, 2, 15])
def test_intrinsics_of_another_resolution_are_refused_unless_they_state_the_size(marked, factor):
    write_depths("depth")
    scaled = dict(zip(("fx", "fy", "cx", "cy"), factor * np.array(PINHOLE), strict=True))
    with pytest.raises(InputError, match=r"32 x 24 pixels.*another resolution.*--intrinsics"):
        alignlab.merge("depth", intrinsics=scaled)
    assert len(alignlab.merge("depth", intrinsics=scaled | {"width": 32, "height": 24}).names) == 2
    assert len(alignlab.merge("depth", intrinsics=(50, 50, 15.5, 4)).names) == 2


@pytest.mark.parametrize(("stated", "metres"), [(0.1, 0.2), (1.0, 2), (0.00025, 0.5), (0.001, 2), (5000, 0.4)])
def test_a_files_depth_scale_is_read_as_its_program_means_it(marked, stated, metres):
    write_frames("depth/0.png")
    Path("camera.json").write_text(json.dumps(json.loads(CAMERA_FILES["camera.json"]) | {"depth_scale": stated}))
    alignlab.merge("depth", "model.ply")
    assert np.allclose(read_cloud("model.ply").points[:, 2], metres)


def test_each_image_of_a_bop_scene_has_its_own_camera(marked):
    write_frames("scene/depth/000003.png", "scene/depth/000010.png")
    cameras = {n: {"cam_K": [50, 0, cx, 0, 50, 11, 0, 0, 1], "depth_scale": 0.1} for n, cx in ((3, 15), (10, 18))}
    Path("scene/scene_camera.json").write_text(json.dumps(cameras))
    Path("scene/camera.json").write_text(CAMERA_FILES["camera.json"])
    result = alignlab.merge("scene", "model.ply")
    second = alignlab.transform(read_cloud("model.ply").points[768:], invert_pose(result.poses[1]))
    assert np.allclose(second.points[0], 0.2001 * np.array([-18 / 50, -11 / 50, 1]))
    write_frames("scene/depth/000011.png")
    with pytest.raises(InputError, match=r"000011\.png.*not among them"):
        alignlab.merge("scene")


def test_the_intrinsics_that_were_found_are_not_overwritten(marked):
    write_depths("depth")
    Path("camera.json").write_text(CAMERA_FILES["camera.json"])
    with pytest.raises(InputError, match="would overwrite the input"):
        alignlab.merge("depth", poses="camera.json")
    assert Path("camera.json").read_text() == CAMERA_FILES["camera.json"]


@pytest.mark.parametrize(
    ("depth", "colour", "enlarged"),
    [
        ("depth/{}.png", "color/{}.jpg", 2),
        ("depth/00000{}.png", "rgb/00000{}.png", 1),
        ("depth/130503110{}.160407.png", "rgb/130503110{}.175304.png", 1),
        ("frame-00000{}.depth.png", "frame-00000{}.color.png", 1),
        ("depth00000{}.png", "frame00000{}.jpg", 1),
        ("depth/view {}.png", "Images/view {}.JPG", 1),
    ],
)
def test_colour_images_colour_the_points(marked, caplog, depth, colour, enlarged):
    write_frames(*(f"set/{depth.format(number)}" for number in range(3)))
    Path("set", colour).parent.mkdir(exist_ok=True)
    # Red grows along the rows, green down the columns, and blue with the frame's number.
    rows, columns = np.mgrid[:24, :32]
    images = [np.dstack([4 * columns, 5 * rows, 0 * rows + 100 * number]).astype(np.uint8) for number in range(3)]
    for number in (0, 2):
        image = Image.fromarray(images[number]).resize((32 * enlarged, 24 * enlarged))
        image.save(f"set/{colour.format(number)}", quality=100, subsampling=0)
    alignlab.merge("set", "model.ply", intrinsics=PINHOLE)
    images[1][:] = 0
    assert np.allclose(colours(read_cloud("model.ply").fields), np.reshape(images, (-1, 3)), atol=4)
    assert native(depth.format(1)) in caplog.text


def test_a_colour_image_that_is_damaged_or_of_another_shape_costs_only_its_colours(marked, caplog):
    write_frames("set/0.png", "set/1.png")
    Image.new("RGB", (64, 36), "red").save("set/0.jpg")
    Image.effect_noise((32, 24), 50).save("set/1.jpg")
    Path("set/1.jpg").write_bytes(Path("set/1.jpg").read_bytes()[:-200])
    assert not alignlab.merge("set", "model.ply", intrinsics=PINHOLE).unreadable
    assert list(read_cloud("model.ply").fields) == ["scan_index"]
    assert all(name in caplog.text for name in (native("set/0.png"), "1.jpg"))


@pytest.fixture
def trajectory(marked, monkeypatch):
    """Six frames whose depths are 5000 to a metre, and a solver that finds their poses at the scale it is given."""
    write_frames(*(f"depth/{number}.png" for number in range(6)))
    poses = np.array([random_move(marked.rng, 1.0) for _ in range(6)])

    def solve(_, scans, **settings):
        found = invert_pose(poses[0]) @ poses
        found[:, :3, 3] *= scans[0].points[0, 2] / 0.4
        return Merge(found, np.zeros(6, int), (), np.ones(6), np.zeros(6))

    monkeypatch.setattr("alignlab.api.merging.MultiwayRegistrar.merge", solve)
    return poses


def test_a_trajectory_that_contradicts_the_depth_scale_stops_the_run(trajectory, caplog):
    with pytest.raises(InputError, match="about --depth-scale 5000,"):
        alignlab.merge("depth", "model.ply", intrinsics=PINHOLE, init=[None, *trajectory[1:]])
    assert not Path("model.ply").exists()
    alignlab.merge("depth", intrinsics=PINHOLE, init=trajectory, depth_scale=5000)
    assert "contradict" not in caplog.text
    alignlab.merge("depth", intrinsics=PINHOLE, init=trajectory, depth_scale=1000)
    assert "contradict" in caplog.text


def test_starts_that_are_wrong_in_another_way_say_nothing_against_the_depth_scale(trajectory):
    in_millimetres = make_pose(trajectory[:, :3, :3], 5000 * trajectory[:, :3, 3])
    for init in ([np.eye(4)] * 6, trajectory[::-1], invert_pose(trajectory), in_millimetres):
        assert alignlab.merge("depth", intrinsics=PINHOLE, init=init).groups.tolist() == [0] * 6
