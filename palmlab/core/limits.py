"""What input is refused before anything is allocated: newer formats, and sizes far above real use."""

from palmlab.core.errors import InputError

MAX_BAND_PIXELS = 100_000_000
MAX_BANDS = 4096
MAX_CUBE_BYTES = 16 * 2**30
MAX_TABLE_ROWS = 5_000_000


def check_cube_size(name: str, shape: tuple[int, int, int], bytes_per_value: int) -> None:
    bands, rows, columns = shape
    size = f"{name} holds {bands} bands of {columns}x{rows} pixels"
    if min(shape) < 1:
        raise InputError(f"{size}, which is no image. Export it again.")
    if bands > MAX_BANDS:
        raise InputError(f"{size}; the limit is {MAX_BANDS} bands. Export fewer bands.")
    if rows * columns > MAX_BAND_PIXELS:
        raise InputError(f"{size}; the limit is {MAX_BAND_PIXELS:,} pixels a band. Crop it first.")
    if bands * rows * columns * bytes_per_value > MAX_CUBE_BYTES:
        raise InputError(f"{size}; the limit is {MAX_CUBE_BYTES // 2**30} GiB a cube. Crop it first.")


def check_version(path: object, found: int, known: int) -> None:
    """Raise `InputError` if a file's format version is newer than the one known."""
    if found > known:
        raise InputError(
            f"{path} has format version {found}, from a newer palmlab; this one reads up to version {known}. "
            "Keep the file and upgrade palmlab."
        )
