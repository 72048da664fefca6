"""Binary glTF 2, through trimesh: every mesh and set of points of the scene, where its node puts it.

Files that the scene names, such as textures, are never opened.
"""

import io
import json
import logging
import struct
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from trimesh.exchange.gltf import load_glb
from trimesh.scene.transforms import SceneGraph

from alignlab.core.errors import InputError
from alignlab.core.poses import Points, Pose, make_pose
from alignlab.io.clouds.cloud import Cloud, joined
from alignlab.io.clouds.limits import DAMAGED, checked_count, cut_short, damaged
from alignlab.io.clouds.objects import mesh_cloud
from alignlab.io.text import refusing

# The magic word, the version, the file's length, and the length of the JSON that follows.
_HEADER = struct.Struct("<4sIII4x")
_TRIANGLE_FAN = 6
# The extensions that are applied, and those that change only how a surface looks.
_UNDERSTOOD = ("CESIUM_RTC", "KHR_mesh_quantization", "KHR_materials_", "KHR_texture_", "EXT_texture_", "KHR_lights_")
# A centre with a greater z is in 3D Tiles' geocentric frame, whose axes need not be those of the file.
_HIGHEST_GROUND = 30_000

logger = logging.getLogger(__name__)


def read(path: Path) -> Cloud:
    return from_bytes(path.read_bytes(), path)


def from_bytes(data: bytes, path: Path) -> Cloud:
    with refusing(DAMAGED, NameError, AssertionError):
        scene = _description(data)
        centre = np.array(scene.get("extensions", {}).get("CESIUM_RTC", {}).get("center", (0, 0, 0)), float)
        _check_scene(scene, centre)
        parts = _placed_parts(load_glb(io.BytesIO(data), skip_materials=True), make_pose(np.eye(3), centre))
    # Reconstructions draw their cameras as small meshes beside the points, which would then be all that is registered.
    loose = [part for part in parts if part.faces is None]
    if len(loose) < len(parts) and 2 * sum(len(part.points) for part in loose) > sum(len(p.points) for p in parts):
        logger.warning("%s is mostly points, so its %d meshes are left out", path, len(parts) - len(loose))
        return joined(loose)
    return joined(parts)


def _description(data: bytes) -> Any:
    _, version, length, json_length = _HEADER.unpack_from(data)
    if version != 2:
        raise InputError(f"glTF version {version} is unsupported; only version 2 is read")
    if len(data) < length:
        raise cut_short(len(data), length, "bytes")
    return json.loads(data[_HEADER.size :][:json_length])


def _check_scene(scene: Any, centre: Points) -> None:
    """Refuses what trimesh would give as zeros or misplaced points, without an error."""
    accessors, nodes = scene.get("accessors", []), scene.get("nodes", [])
    checked_count(sum(accessor["count"] for accessor in accessors if "bufferView" not in accessor), "empty values")
    primitives = [primitive for mesh in scene.get("meshes", []) for primitive in mesh["primitives"]]
    places = [accessors[primitive["attributes"]["POSITION"]] for primitive in primitives]
    weights = ((scene["meshes"][node["mesh"]] | node).get("weights", []) for node in nodes if "mesh" in node)
    found = {
        **{name[:60]: not name.startswith(_UNDERSTOOD) for name in scene.get("extensionsRequired", [])},
        "a geocentric CESIUM_RTC centre": abs(centre[2]) > _HIGHEST_GROUND,
        "morph targets with default weights": any(map(any, weights)),
        "EXT_mesh_gpu_instancing": "EXT_mesh_gpu_instancing" in scene.get("extensionsUsed", []),
        "sparse or normalised positions": any(
            "sparse" in p or "bufferView" not in p or p.get("normalized") for p in places
        ),
        "triangle fans": any(primitive.get("mode") == _TRIANGLE_FAN for primitive in primitives),
        "buffers in other files": any(not b.get("uri", "data:").startswith("data:") for b in scene.get("buffers", [])),
    }
    if feature := next((name for name, is_used in found.items() if is_used), None):
        raise InputError(f"it uses {feature}, which is unsupported; export it as a plain GLB or as PLY")
    # Nodes form trees, so each is named once at most: as a root, or as a child.
    roots = scene["scenes"][scene.get("scene", 0)].get("nodes", []) if "scenes" in scene else []
    mentions = Counter([*roots, *(child for node in nodes for child in node.get("children", []))])
    if max(mentions.values(), default=0) > 1:
        raise damaged()


def _placed_parts(loaded: dict[str, Any], frame: Pose) -> list[Cloud]:
    graph = SceneGraph(base_frame=loaded["base_frame"], repair_rigid=None)
    for edge in loaded["graph"]:
        graph.update(**edge)
    meshes = {name: _as_cloud(mesh) for name, mesh in loaded["geometry"].items() if "entities" not in mesh}
    placements = [graph[node] for node in graph.nodes_geometry] or [(np.eye(4), name) for name in meshes]
    # A node that is scaled to nothing is hidden.
    placed = [(meshes[name], matrix) for matrix, name in placements if name in meshes and np.linalg.det(matrix)]
    # One mesh may be placed any number of times.
    checked_count(sum(len(mesh.points) for mesh, _ in placed), "points")
    checked_count(sum(len(mesh.faces.corners) for mesh, _ in placed if mesh.faces), "faces")
    return [mesh.moved(frame @ matrix) for mesh, matrix in placed]


def _as_cloud(mesh: dict[str, Any]) -> Cloud:
    colour = mesh["visual"].vertex_attributes.get("color") if "visual" in mesh else mesh.get("vertex_colors")
    if colour is not None and colour.dtype.kind == "u":
        colour = colour / np.iinfo(colour.dtype).max
    return mesh_cloud(mesh["vertices"], mesh.get("faces"), colour, mesh.get("vertex_normals"))
