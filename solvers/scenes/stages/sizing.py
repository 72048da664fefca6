"""One working size for all images, so that a phone's photo and its thumbnail get the same label."""

import math

import cv2

from alignlab.core.scenes import Floats

# Resampling blurs, so an image that is near the size already is left as it is.
_NEAR = 1.25
_MOST_ELONGATION = 2


def shape_of_area(shape: tuple[int, ...], side: float) -> tuple[int, int]:
    """The height and width with the area of a square of this side. Past four to one, an image is squeezed."""
    stretch = min(max(math.sqrt(shape[0] / shape[1]), 1 / _MOST_ELONGATION), _MOST_ELONGATION)
    return max(1, round(side * stretch)), max(1, round(side / stretch))


def resampled(image: Floats, shape: tuple[int, int]) -> Floats:
    shrinks = shape[0] * shape[1] < image.shape[0] * image.shape[1]
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)  # type: ignore[return-value]


def at_working_size(image: Floats, side: int) -> Floats:
    shape = shape_of_area(image.shape, side)
    if all(1 / _NEAR < new / old < _NEAR for new, old in zip(shape, image.shape, strict=False)):
        return image
    return resampled(image, shape)
