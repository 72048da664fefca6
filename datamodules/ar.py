"""The cropped AR faces (Martinez and Benavente 1998): 100 people, 26 shots each, some in sunglasses or a scarf."""

from alignlab.datamodules.labelled_images import ImageSet

_HOME = "http://www2.ece.ohio-state.edu/~aleix/ARdatabase.html"

AR = ImageSet(
    name="ar",
    classes=100,
    file_pattern=r"(?P<who>[mw]-\d+)-(?P<shot>\d+)",
    layout=f"the images M-001-01.bmp to W-050-26.bmp (on request from {_HOME})",
)
