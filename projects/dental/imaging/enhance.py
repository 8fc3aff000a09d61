"""Co-Mask R-CNN's edge enhancement (its Eq. 1)."""

import math

import cv2
import numpy as np

COARSE_SIGMA = 4  # Pixels. A Gaussian this wide is sampled finely enough to be interpolated.


def wide_blur(view: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with `sigma`, because it runs on a reduced picture."""
    factor = int(sigma / COARSE_SIGMA)
    if factor < 2:
        return cv2.GaussianBlur(view, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
    height, width = view.shape
    columns, rows = math.ceil(width / factor), math.ceil(height / factor)
    coarse = cv2.resize(view, (columns, rows), interpolation=cv2.INTER_AREA)
    # Reducing and enlarging already blur, by variances of 1/12 and 1/6 of a coarse pixel.
    across, down = (math.sqrt((sigma * scale) ** 2 - 1 / 4) for scale in (columns / width, rows / height))
    coarse = cv2.GaussianBlur(coarse, (0, 0), sigmaX=across, sigmaY=down, borderType=cv2.BORDER_REFLECT)
    return cv2.resize(coarse, (width, height))


def enhance(view: np.ndarray, eta: float, theta: float, beta: float, delta: float) -> np.ndarray:
    """η·I + θ·(G ∗ I) + |Sobel ∗ I| + β, clipped, for a float32 picture in 0..1.

    `beta` is in grey levels of 255, and the Gaussian's `delta` is a fraction of the width.
    """
    contrast = cv2.addWeighted(view, eta, wide_blur(view, delta * view.shape[1]), theta, beta / 255)
    edges = cv2.magnitude(cv2.Sobel(view, cv2.CV_32F, 1, 0), cv2.Sobel(view, cv2.CV_32F, 0, 1))
    return np.clip(contrast + edges, 0, 1)
