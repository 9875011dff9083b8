"""The checks that all readers and writers of cubes share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.errors import InputError, PalmlabError
from palmlab.core.limits import check_cube_size
from palmlab.core.low_rank import LowRankStack
from palmlab.core.references import References
from palmlab.storage.atomic import disk_errors

_SPARE_BLOCK_BYTES = 2**26


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a malformed file into an `InputError` that names the file."""
    with disk_errors(path):
        try:
            yield
        except PalmlabError:
            raise
        except MemoryError as error:
            raise InputError(
                f"{path} needs more memory than is free.", "Crop it, or save fewer bands."
            ) from error
        except NotImplementedError as error:
            raise InputError(
                f"{path} is packed in a way that palmlab cannot read ({str(error)[:200]}).",
                "Export it again, uncompressed.",
            ) from error
        except Exception as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise InputError(
                f"{path} is damaged, truncated or not {kind} ({str(error)[:200] or type(error).__name__}). "
                "Restore it from a backup, or copy or export it again."
            ) from error


def links_out(path: Path) -> InputError:
    """Return the refusal of a file whose data lie in other files."""
    return InputError(f"{path} links to other files, which palmlab does not follow. Save it as one file.")


def check_layout(path: Path, shape: tuple[int, int, int], dtype: np.dtype[Any]) -> None:
    """Raise `InputError` unless a cube holds integers or real numbers, and is within the size limits."""
    if dtype.kind not in "uif" or dtype.itemsize > 8:
        raise InputError(f"{path} holds {dtype} values. Export it with integers or real numbers.")
    check_cube_size(str(path), shape, dtype.itemsize)


def checked_wavelengths(path: Path, wavelengths_nm: Any, bands: int) -> Floats:
    """Return a wavelength for each band, NaN where unknown. Raise `InputError` for any other list."""
    values = np.asarray(wavelengths_nm, np.float64)
    if values.shape != (bands,):
        raise InputError(f"{path} lists {values.size} wavelengths for {bands} bands. Give one for each band.")
    if (np.isinf(values) | (values <= 0)).any():
        raise InputError(f"{path} lists a wavelength that is not a finite, positive number. Correct it.")
    return values


def check_block_size(path: Path, blocks: str, blocks_bytes: int, array_bytes: int) -> None:
    """Raise `InputError` if the tiles or chunks that hold an array unpack to far more than the array."""
    if blocks_bytes > 8 * array_bytes + _SPARE_BLOCK_BYTES:
        raise InputError(
            f"{path} has {blocks} of {blocks_bytes // 2**20:,} MiB for {array_bytes:,} bytes of values.",
            f"That is over the limit: save it with {blocks} that are no larger than the image.",
        )


def checked_per_band(path: Path, name: str, listed: Any, bands: int) -> Floats:
    """Return a list as floats. Raise `InputError` unless it has one finite value for each band."""
    values = np.asarray(listed, np.float64)
    if values.shape != (bands,) or not np.isfinite(values).all():
        raise InputError(f"{path} does not list one finite {name} for each of its {bands} bands. Correct it.")
    return values


def check_references(path: Path, references: References, shape: tuple[int, int, int]) -> None:
    """Raise `InputError` unless the references are finite and fit a cube of this shape."""
    bands = shape[0]
    dark, white, bad_pixels = references.dark, references.white, references.bad_pixels
    if not (
        references.bin_px > 0
        and dark.shape == white.shape
        and (dark.ndim, len(dark)) == (3, bands)
        and (not bad_pixels.size or (bad_pixels.shape[1:] == (2,) and bad_pixels.dtype.kind in "iu"))
        and np.isfinite(dark).all()
        and np.isfinite(white).all()
        and all(_fits(stack, shape, references) for stack in references.stacks.values())
    ):
        raise InputError(
            f"The references for {path} hold non-finite values or do not fit its {bands} bands. "
            "Calibrate again, or restore the file from a backup."
        )


def _fits(stack: LowRankStack, shape: tuple[int, int, int], references: References) -> bool:
    return bool(
        stack.bin_px > 0
        and stack.images.dtype == np.int16
        and stack.weights.shape == (shape[0], len(stack.images))
        and stack.images.shape[1:] == tuple(-(-side // stack.bin_px) for side in shape[1:])
        and np.isfinite(stack.weights).all()
        and (stack is not references.panel or (len(stack.images) and references.bin_px % stack.bin_px == 0))
    )
