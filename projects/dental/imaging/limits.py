"""What every decoder refuses before it decodes."""

MAX_PIXELS = 100_000_000
TOO_LARGE = f"has more than {MAX_PIXELS // 1_000_000} megapixels, too many for a radiograph"


class Unreadable(Exception):
    """A cause that is safe to show. The reader adds the file's name."""


def check_extent(width: int, height: int, frames: int = 1) -> None:
    if frames > 1:
        raise Unreadable(f"holds {frames} frames, like a CBCT volume; only single 2D radiographs are read")
    if width * height > MAX_PIXELS:
        raise Unreadable(f"{TOO_LARGE} ({width}×{height})")
