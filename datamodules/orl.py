"""The ORL faces of AT&T Laboratories Cambridge: 40 people, 10 shots each, 112 x 92. Its .mat is a tighter crop."""

from alignlab.datamodules.downloads import Download
from alignlab.datamodules.labelled_images import ImageSet

ORL = ImageSet(
    name="orl",
    classes=40,
    file_pattern=r"s(?P<who>\d+)/(?P<shot>\d+)",
    layout="the folders s1 to s40",
    image_downloads=[
        Download(
            "https://www.cl.cam.ac.uk/research/dtg/attarchive/pub/data/att_faces.zip",
            "sha256:509d763bd2276aa054d260d7f1000e8be212738134f2f83d8ff13bc2adf1c8ec",
        )
    ],
)
