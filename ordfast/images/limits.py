"""How large an input may be. Both limits are checked before memory is taken."""

from ..errors import InputError

MAX_PIXELS = 250_000_000
MAX_BYTES = 512 * 2**20


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{size:,} bytes is past the limit of {MAX_BYTES:,}", "too_large")


def check_pixels(width: int, height: int, max_pixels: int) -> None:
    if width < 1 or height < 1:
        raise InputError(f"the image is {width} x {height} pixels", "corrupt")
    if width * height > max_pixels:
        raise InputError(
            f"{width:,} x {height:,} pixels is past the limit of {max_pixels:,}", "too_large"
        )
