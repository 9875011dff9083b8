"""The default matcher: a binary orientation code, aligned block by block. It needs no training."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers, Mask
from palmlab.core.cores import core_count
from palmlab.core.errors import InputError
from palmlab.recognition.matcher import Model
from palmlab.recognition.matchers.orientation import layout
from palmlab.recognition.matchers.orientation.encoding import encode_into
from palmlab.recognition.matchers.orientation.lanes import LANES
from palmlab.recognition.matchers.orientation.matching import SKIM_DEPTH, SKIM_WORDS, compare_into, skim_into

TEMPLATE_DTYPE = np.dtype(np.uint32)
TEMPLATE_SHAPE = (layout.WORDS,)
TEMPLATE_VERSION = 3

_ROI_SHAPE = (layout.ROI_PX, layout.ROI_PX)
_LEAST_SKIN_PER_CENT = 45  # Noise has under 30, and palms over 60.

# Less work than this is done sooner than a thread wakes.
_ROIS_A_THREAD = 8
_PAIRS_A_THREAD = 2048
_STACKS_A_THREAD = 3


def encode(rois: Floats) -> Array:
    """Return the templates of (n, 128, 128) ROIs of one band. Raise `InputError` for another size."""
    if rois.shape[1:] != _ROI_SHAPE:
        raise InputError(f"ROIs must be 128x128 pixels, not {rois.shape[1:]}. Resample them first.")
    flat = _read_only(rois, np.float32).reshape(len(rois), layout.ROI_PX**2)
    templates = np.zeros((len(rois), *TEMPLATE_SHAPE), TEMPLATE_DTYPE)
    _on_every_core(lambda part: encode_into(flat[part], templates[part]), len(rois), _ROIS_A_THREAD)
    return templates


def distances(probe_templates: Array, gallery_templates: Array, chosen: Integers | None = None) -> Floats:
    """The share of bits that differ, (probe, gallery), or (probe, chosen) for some of the gallery."""
    probes, gallery = checked(probe_templates), checked(gallery_templates)
    columns = np.arange(len(gallery)) if chosen is None else np.array(chosen, np.int64)
    if len(columns) and not 0 <= columns.min() <= columns.max() < len(gallery):
        raise IndexError("Chosen templates lie outside the gallery")
    table = np.empty((len(probes), len(columns)), np.float32)

    def compare(rows: slice = slice(None), part: slice = slice(None)) -> None:
        compare_into(probes[rows], gallery, columns[part], table[rows, part])

    if len(probes) == 1:
        _on_every_core(lambda part: compare(part=part), len(columns), _PAIRS_A_THREAD)
    else:
        _on_every_core(compare, len(probes), _PAIRS_A_THREAD // (len(columns) + 1) + 1)
    return table


def shows_skin(templates: Array, chosen: Integers | slice = slice(None)) -> Mask:
    """Tell which templates show skin: false where the ROI was featureless, saturated or noise."""
    textured: Mask = templates[chosen, layout.SKIN] >= _LEAST_SKIN_PER_CENT
    return textured


class Shortlister:
    """Picks one template in 512 by the middle of its coarse code alone, with no turning or scaling."""

    def __init__(self, gallery_templates: Array) -> None:
        sketches = checked(gallery_templates)[:, layout.SKETCH : layout.SKETCH + SKIM_WORDS]
        self._count = len(sketches)
        stacks = -(-self._count // (SKIM_DEPTH * LANES))
        filled = np.zeros((stacks, SKIM_DEPTH, LANES, SKIM_WORDS), TEMPLATE_DTYPE)
        filled.reshape(-1, SKIM_WORDS)[: self._count] = sketches
        self._stacks = np.ascontiguousarray(filled.swapaxes(2, 3))
        self._tops = np.arange(stacks)[:, None] * SKIM_DEPTH * LANES + np.arange(LANES)

    def likeliest(self, probe_template: Array) -> Integers:
        """Return the indices of the gallery templates on a probe's shortlist."""
        probe, depths = checked(probe_template[None])[0], np.empty(self._tops.shape, np.uint32)
        _on_every_core(
            lambda part: skim_into(probe, self._stacks[part], depths[part]), len(depths), _STACKS_A_THREAD
        )
        indices: Integers = self._tops + depths * LANES
        return indices[indices < self._count]


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    templates = encode(np.zeros((1, *_ROI_SHAPE), np.float32))
    distances(templates, templates)
    Shortlister(templates).likeliest(templates[0])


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


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "orientation-code")


def _on_every_core(work: Callable[[slice], None], count: int, least: int) -> None:
    shares = min(max(count // least, 1), core_count())
    parts = [slice(count * share // shares, count * (share + 1) // shares) for share in range(shares)]
    others = [_pool().submit(work, part) for part in parts[1:]]
    work(parts[0])
    for other in others:
        other.result()
