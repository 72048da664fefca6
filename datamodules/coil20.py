"""COIL-20 (Nene, Nayar and Murase 1996): 20 objects on a turntable, 128 x 128. Shot K of 72 is at 5 K degrees."""

from alignlab.datamodules.downloads import Download
from alignlab.datamodules.labelled_images import ImageSet

POSES = 72
_ARCHIVE = "SLAM_coil-20_coil-100/coil-20/coil-20-proc.zip"
_CHECKSUM = "sha256:517c5594820eb40066ba0ff6842e7f09392bf7fde849bf9cb9c28445b0f29e88"

COIL20 = ImageSet(
    name="coil20",
    classes=20,
    file_pattern=r"obj(?P<who>\d+)__(?P<shot>\d+)",
    layout="the images obj1__0.png to obj20__71.png",
    image_downloads=[
        Download(f"https://cave.cs.columbia.edu/old/databases/{_ARCHIVE}", _CHECKSUM),
        Download(f"https://www.cs.columbia.edu/CAVE/databases/{_ARCHIVE}", _CHECKSUM),
    ],
)
