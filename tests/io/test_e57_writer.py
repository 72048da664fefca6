"""Written E57 files, as pye57's own reader sees them."""

import numpy as np
import pytest

import alignlab
from alignlab.core.poses import apply_pose
from alignlab.datamodules.scan_pairs import random_move
from alignlab.io.clouds import Cloud, read_cloud
from alignlab.io.clouds.crs import CoordinateSystem

pye57 = pytest.importorskip("pye57")


def test_a_scan_is_stored_in_its_scanners_frame_with_its_fields(tmp_path, caplog):
    rng, crs = np.random.default_rng(0), CoordinateSystem.named("EPSG:25832")
    own, pose = rng.normal(size=(300, 3)), random_move(rng, 1e6)
    fields = dict(zip(("red", "green", "blue"), rng.integers(256, size=(3, 300), dtype=np.uint8), strict=True))
    fields |= {"intensity": rng.random(300, np.float32), "nx": np.ones(300), "ny": np.zeros(300), "nz": np.zeros(300)}
    cloud = Cloud(apply_pose(pose, own), fields | {"class": np.ones(300)}, crs=crs, scanner_poses=(pose,))
    alignlab.write_cloud(path := tmp_path / "scan.e57", cloud)
    assert "cannot hold: class" in caplog.text
    with pye57.E57(str(path)) as file:
        raw, header = file.read_scan_raw(0, ignore_unsupported_fields=True), file.get_header(0)
        assert np.allclose(np.column_stack([raw[f"cartesian{axis}"] for axis in "XYZ"]), own, atol=1e-6)
        assert np.allclose(header.rotation_matrix, pose[:3, :3])
        assert np.array_equal(header.translation, pose[:3, 3])
        assert np.array_equal(raw["colorGreen"], fields["green"])
    back = read_cloud(path)
    assert np.allclose(back.points, cloud.points, rtol=0, atol=1e-8)
    assert back.crs.is_same_as(crs)
    assert all(np.allclose(back.fields[name], values) for name, values in fields.items())
