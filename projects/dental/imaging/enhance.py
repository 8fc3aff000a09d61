"""Co-Mask R-CNN's edge enhancement (its Eq. 1)."""

import cv2
import numpy as np


def enhance(view: np.ndarray, eta: float, theta: float, beta: float, delta: float) -> np.ndarray:
    """η·I + θ·(G ∗ I) + |Sobel ∗ I| + β, for a float32 picture in 0..1.

    `beta` is in grey levels of 255, and the Gaussian's `delta` is a fraction of the width.
    """
    blurred = cv2.GaussianBlur(view, (0, 0), delta * view.shape[1])
    edges = cv2.magnitude(cv2.Sobel(view, cv2.CV_32F, 1, 0), cv2.Sobel(view, cv2.CV_32F, 0, 1))
    return np.clip(eta * view + theta * blurred + edges + beta / 255, 0, 1)
