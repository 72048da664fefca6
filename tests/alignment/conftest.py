import numpy as np
import pytest
from PIL import Image


def _turning_picture(angle, side, arm):
    rows, columns = np.mgrid[:side, :side] / (side - 1) - 0.5
    return np.exp(-((rows - arm * np.sin(angle)) ** 2 + (columns - arm * np.cos(angle)) ** 2) / 0.02)


@pytest.fixture
def turning():
    """Pictures of a spot at these angles, in radians."""
    return lambda angles, side=16, arm=0.3: np.stack([_turning_picture(angle, side, arm) for angle in angles])


@pytest.fixture
def save_picture():
    def save(pixels, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 * pixels).astype(np.uint8)).save(path)

    return save


@pytest.fixture
def curves():
    """A wave in the plane, a helix, and three anchors. Rows with the same number are partners."""
    t = np.linspace(0, 1, 40) ** 1.2
    wave, helix = np.column_stack([3 * t, 0.3 * np.sin(5 * t)]), np.column_stack([np.cos(3 * t), np.sin(3 * t), t])
    return wave, helix, np.array([[3, 3], [17, 17], [35, 35]])
