"""Extended Yale B, cropped (Georghiades et al. 2001, Lee et al. 2005): 38 people under up to 64 lights, 192 x 168."""

from alignlab.datamodules.downloads import Download
from alignlab.datamodules.labelled_images import ImageSet

YALEB = ImageSet(
    name="yaleb",
    classes=38,
    # This leaves out the `_Ambient` shots, and those marked `.pgm.bad`.
    file_pattern=r"yaleB(?P<who>\d+)_P00(?P<shot>A[+-]\d+E[+-]\d+)",
    layout="the folder CroppedYale",
    image_downloads=[
        Download(
            "https://web.archive.org/web/20220127084451id_/http://vision.ucsd.edu/extyaleb/CroppedYaleBZip/CroppedYale.zip",
            "sha256:8bbabf3836d077d60626c9ee3c54c2d2851a8d2c15c8b7e13b9bc162e86ea573",
        )
    ],
    mat_downloads=[
        Download(
            "http://www.cad.zju.edu.cn/home/dengcai/Data/YaleB/YaleB_32x32.mat",
            "sha256:3fbbda4eb781b9bb28025189677b6727706e114eb0215bbfd718f1f4fcb54b99",
        )
    ],
)
