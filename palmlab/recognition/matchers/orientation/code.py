"""The first stage of the default matcher: a binary orientation code, aligned block by block."""

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers, Mask
from palmlab.core.errors import InputError
from palmlab.recognition.lanes import LANES
from palmlab.recognition.matcher import Model
from palmlab.recognition.matchers.orientation import layout, matching, spreading
from palmlab.recognition.matchers.orientation.encoding import encode_into, encoding_scratch
from palmlab.recognition.threads import in_threads, parts

TEMPLATE_DTYPE = np.dtype(np.uint32)
TEMPLATE_SHAPE = (layout.WORDS,)
TEMPLATE_VERSION = 5

_ROI_SHAPE = (layout.ROI_PX, layout.ROI_PX)
_SKIM_SHIFTS = 45  # Those of up to 15 px.
_LEAST_SKIN_PER_CENT = 45  # Noise has under 30, and palms nearly always over 60.

# Less work than this is done sooner than a thread wakes.
_ROIS_A_THREAD = 8
_PAIRS_A_THREAD = 2048
_STACKS_A_THREAD = 1024
_PAIRS_AS_A_PROBE = 200  # Laying out a probe takes as long.


def encode(rois: Floats) -> Array:
    """Return the templates of (n, 128, 128) ROIs of one band. Raise `InputError` for another size."""
    if rois.shape[1:] != _ROI_SHAPE:
        raise InputError(f"ROIs must be 128x128 pixels, not {rois.shape[1:]}. Resample them first.")
    flat = _read_only(rois, np.float32).reshape(len(rois), layout.ROI_PX**2)
    templates = np.zeros((len(rois), *TEMPLATE_SHAPE), TEMPLATE_DTYPE)

    def fill(part: slice) -> None:
        encode_into(flat[part], templates[part], encoding_scratch())

    list(in_threads(fill, parts(len(rois), _ROIS_A_THREAD)))
    return templates


def distances(probe_templates: Array, gallery_templates: Array, chosen: Integers | None = None) -> Floats:
    """The share of bits that differ, (probe, gallery), or (probe, chosen) for some of the gallery."""
    return shares(compare(probe_templates, gallery_templates, chosen))


def compare(
    probe_templates: Array, gallery_templates: Array, chosen: Integers | None = None, thorough: bool = False
) -> Array:
    """As `distances`, but return results for `shares` and `poses` to read. `thorough` shifts further."""
    probes, gallery = checked(probe_templates), checked(gallery_templates)
    columns = np.arange(len(gallery)) if chosen is None else np.array(chosen, np.int64)
    if len(columns) and not 0 <= columns.min() <= columns.max() < len(gallery):
        raise IndexError("Chosen templates lie outside the gallery")
    table = np.empty((len(probes), len(columns)), np.uint32)

    def fill(rows: slice = slice(None), part: slice = slice(None)) -> None:
        some = columns[part]
        matching.compare_into(
            probes[rows], gallery, some, thorough, table[rows, part], matching.comparison_scratch(len(some))
        )

    if len(probes) == 1:
        list(in_threads(lambda part: fill(part=part), parts(len(columns), _PAIRS_A_THREAD)))
    else:
        list(in_threads(fill, parts(len(probes), _PAIRS_A_THREAD // (len(columns) + _PAIRS_AS_A_PROBE) + 1)))
    return table


def shares(results: Array) -> Floats:
    """Return the share of bits that differ in each of `compare`'s results."""
    return np.asarray(np.multiply(results // matching.PLACINGS, 1 / matching.BITS, dtype=np.float32))


def poses(results: Array) -> Floats:
    """Return for each of `compare`'s results the 3x3 map from the gallery's (x, y, 1) to the probe's."""
    return np.asarray(_POSES[results % matching.PLACINGS])


def pose(turn_deg: float = 0, scale: float = 1, shift_px: tuple[float, float] = (0, 0)) -> Floats:
    """Return the 3x3 map that shifts (x, y, 1), and then turns and scales it about the ROI's middle."""
    middle, turn = (layout.ROI_PX - 1) / 2 * (1 + 1j), scale * np.exp(1j * np.radians(turn_deg))
    start = (complex(*shift_px) - middle) * turn + middle
    return np.array([[turn.real, -turn.imag, start.real], [turn.imag, turn.real, start.imag], [0, 0, 1]])


_POSES = np.array([pose(*one, (4 * x, 4 * y)) for y, x in spreading.SHIFTS for one in spreading.POSES])


def shows_skin(templates: Array, chosen: Integers | slice = slice(None)) -> Mask:
    """Tell which templates show skin: false where the ROI was featureless, saturated or noise."""
    textured: Mask = templates[chosen, layout.SKIN] >= _LEAST_SKIN_PER_CENT
    return textured


class Skimmer:
    """Compares a probe with a whole gallery by the middle of the coarse code alone, unturned and unscaled."""

    def __init__(self, gallery_templates: Array) -> None:
        sketches = checked(gallery_templates)[:, layout.SKETCH : layout.SKETCH + matching.SKIM_WORDS]
        self._count = len(sketches)
        filled = np.zeros((-(-self._count // LANES), LANES, matching.SKIM_WORDS), TEMPLATE_DTYPE)
        filled.reshape(-1, matching.SKIM_WORDS)[: self._count] = sketches
        self._stacks = np.ascontiguousarray(filled.swapaxes(1, 2))

    def distances(self, probe_template: Array, count: int | None = None) -> Floats:
        """Return the share of bits that differ for each template of the gallery, or for the first `count`."""
        count = self._count if count is None else min(count, self._count)
        probe, bits = (
            checked(probe_template[None])[0].copy(),
            np.empty((-(-count // LANES), LANES), np.uint32),
        )

        def fill(part: slice) -> None:
            spread = np.empty(spreading.SPREAD_SKETCH_WORDS, np.uint32)
            matching.skim_into(probe, self._stacks[part], _SKIM_SHIFTS, bits[part], spread)

        list(in_threads(fill, parts(len(bits), _STACKS_A_THREAD)))
        return np.multiply(bits.ravel()[:count], 1 / (32 * matching.SKIM_WORDS), dtype=np.float32)


def checked(templates: Array) -> Array:
    """Return templates fit for the kernels, which check no bounds. Raise `InputError` for any others."""
    if templates.dtype != TEMPLATE_DTYPE or templates.shape[1:] != TEMPLATE_SHAPE:
        raise InputError("These templates are not of this version's orientation code. Encode the ROIs again.")
    return _read_only(templates, TEMPLATE_DTYPE.type)


class OrientationCode:
    """The `Matcher` of this module's `encode` and `distances`."""

    name, title, needs_few_bands = "code", "orientation code", True
    encode, distances = staticmethod(encode), staticmethod(distances)

    def fit(self, gallery_rois: Floats) -> Model:
        """Return the same model for every gallery, since there is nothing to fit."""
        return OrientationCode


def _read_only(array: Array, dtype: type[np.generic]) -> Array:
    """Numba compiles anew for each kind of array, so every input is made the same kind."""
    view: Array = np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"]).view()
    view.flags.writeable = False
    return view
