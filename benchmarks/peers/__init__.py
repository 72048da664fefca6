"""Open3D and KISS-Matcher behind one signature, in a module each, so that either may be absent.

`size` is a voxel or a distance, in RMS radii of the larger cloud; `widen` multiplies the radii of normals and features.
"""

from dataclasses import dataclass

from alignlab.core.poses import Points, Pose, rms_radius


@dataclass(frozen=True)
class Answer:
    """A pose, and whether the method vouches for it: None where it has no such flag."""

    pose: Pose
    vouched: bool | None = None
    alternatives: tuple[Pose, ...] = ()


def length_of(source: Points, target: Points, size: float) -> float:
    return size * max(rms_radius(cloud[:: 1 + len(cloud) // 5000]) for cloud in (source, target))
