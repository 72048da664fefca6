"""FacePix (CUbiC, Arizona State University): 30 people, each at 181 angles from -90 to 90 degrees."""

import re

from alignlab.datamodules.head_poses import HeadPoses, Pose

# The lighting series beside these have other names.
_NAMES = re.compile(r"clip(\d+)_pose_([-+]?\d+)|(\d+) ?\(([-+]?\d+)\)", re.IGNORECASE)


class FacePix(HeadPoses):
    name = "facepix"
    layout = "the images Clip01_pose_-90.png or 1(-90).jpg and so on, from cubic.asu.edu/content/facepix-database,"

    def parse(self, stem: str) -> tuple[int, Pose] | None:
        if not (match := _NAMES.fullmatch(stem)):
            return None
        person, angle = (int(group) for group in match.groups() if group)
        return person, (angle,)
