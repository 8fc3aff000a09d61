"""The picture that a network sees. Training, pre-training and prediction all make it here."""

import cv2
import numpy as np

Size = tuple[int, int]  # width, height


def resize(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Resize to float32, averaging where a side shrinks."""
    height, width = pixels.shape
    pixels = pixels.astype(np.float32, copy=False)
    smaller = min(width, size[0]), min(height, size[1])
    return cv2.resize(cv2.resize(pixels, smaller, interpolation=cv2.INTER_AREA), size)


def stretch(pixels: np.ndarray) -> np.ndarray:
    """Map grey levels to 0..1, whatever the bit depth. The extreme half per cent, often lettering, saturates."""
    low, high = np.percentile(pixels[::2, ::2], (0.5, 99.5)).astype(np.float32)
    if high - low <= 1e-5 * abs(high):
        return np.zeros(pixels.shape, np.float32)
    return np.clip((pixels.astype(np.float32, copy=False) - low) / (high - low), 0, 1)


def to_view(pixels: np.ndarray, size: Size) -> np.ndarray:
    """A radiograph of any size and depth as float32 in 0..1, squeezed to `size`."""
    return stretch(resize(pixels, size))
