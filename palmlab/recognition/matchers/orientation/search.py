"""Finds the enrolled samples nearest to a probe, spending the most work on the likeliest.

A large gallery is skimmed. The orientation code ranks what is left, and the best few are aligned with care.
Unless one of those is a sure match, the code tries more poses, and more samples are aligned.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats, Integers, Mask
from palmlab.core.errors import InputError
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.matchers.orientation.alignment import evidence, most_shared
from palmlab.recognition.matchers.orientation.camera import Pattern, Views
from palmlab.recognition.matchers.orientation.cohort import choose_cohort, remembered
from palmlab.recognition.matchers.orientation.layout import ROI_PX
from palmlab.recognition.matchers.orientation.textures import Texture
from palmlab.recognition.threads import in_threads, parts

SKIM_FROM = 2048  # Samples.
ALIGNED = 1.0  # No aligned sample is further than this, and every other is.

_LEAST_POOL, _SAMPLES_A_POOLED = 384, 128
_FIRST_PALMS = 2  # The likeliest, and a rival that may make the answer ambiguous.
_SECOND_LOOK_UP_TO = 32_768  # Among more samples, chance pushes a hard palm off any shortlist.
_SECOND_TRIES, _TRIES_A_SAMPLE = 24, 3
_NEAR_MISS, _LAST_TRIES = 0.75, 9  # A palm with this share of the evidence needed gets a few more tries.
_LEAST_TO_LEVEL = 16
_PRICE_OF_ANOTHER_TRY = 0.005  # As a share of bits.
_PAIRS_A_THREAD = 4
_ENCODED_AGAIN_UP_TO, _ENCODED_AT_ONCE = 8192, 256
_KEPT_TEXTURES = 12_288  # Of one band: 300 MB.
_BOUNDING_PALMS = 16
_SAMPLED = 16
_EVIDENCE_A_NEPER = 20


def _stretch(turn_deg: float) -> Floats:
    turned, squeezed = code.pose(turn_deg), np.diag([1.08, 1 / 1.08, 1.0])
    squeezed[:2, 2] = (ROI_PX - 1) / 2 * (1 - np.diag(squeezed)[:2])
    return turned @ squeezed @ np.linalg.inv(turned)


_DIAGONALS = ((1, 1), (1, -1), (-1, 1), (-1, -1))
# The code tries its own five poses about each of these. A hand that is turned is often moved and raised too.
_POSES = np.array(
    [
        code.pose(),
        *(code.pose(turn_deg) for turn_deg in (14, -14)),
        *(code.pose(scale=scale) for scale in (1.25, 0.8)),
        *(_stretch(turn_deg) for turn_deg in (0, 45, 90, 135)),
        *(code.pose(shift_px=(18 * x, 18 * y)) for x, y in _DIAGONALS),
        *(
            code.pose(shift_px=(14 * x, 14 * y)) @ code.pose(12 * turn, 1.16**size)
            for turn, size in _DIAGONALS
            for x, y in _DIAGONALS
        ),
    ]
)


def distance_of(weight: Floats | float) -> Floats:
    """Return the distance for a weight of evidence: 1 for none, and less for more."""
    return np.exp(-np.maximum(weight, 0) / _EVIDENCE_A_NEPER)


class _Probe(NamedTuple):
    rois: Floats  # (band, 128, 128)
    texture: Texture


class Searcher:
    """Enrolled samples: (n, ...) `templates` for each band, the `palm` of each, and a way to `read` some."""

    def __init__(self, templates: Sequence[Array], palm: Integers, read: Callable[[Integers], Views]) -> None:
        self._bands, self.palm, self._read = [code.checked(band) for band in templates], palm, read
        if not self._bands or any(len(band) != len(palm) for band in self._bands):
            raise InputError("A gallery needs at least one band, with a template of every sample in each.")
        self._textures: dict[int, Texture] = {}
        self.kept_samples = min(_KEPT_TEXTURES // len(self._bands), len(palm))
        self.cohort = choose_cohort(palm)
        content = [palm[self.cohort], *(band[self.cohort] for band in self._bands)]
        self.cohort_key = hashlib.sha256(b"".join(part.tobytes() for part in content)).digest()
        self.patterns = remembered(("patterns", len(self._bands), self.cohort_key), self._learn_patterns)
        if any(self.patterns) and len(palm) <= _ENCODED_AGAIN_UP_TO:
            self._encode_again()  # In a larger gallery, the pattern stays in the codes as noise.
        self._skin = np.array([code.shows_skin(band) for band in self._bands])
        self._most_shared = remembered(("shared", len(self._bands), self.cohort_key), self._bound_patterns)

    def distances(self, probes: Views, sure: float, among: Integers | None = None) -> Iterator[Floats]:
        """Yield each probe's distances to all samples, or those `among` them. One within `sure` is enough.

        A sample that was not aligned has its code's distance plus 1, or its skim's plus 2. The distance is
        infinite if no band shows skin in both. Raise `InputError` for bands other than the gallery's.
        """
        if (bands := probes.rois.shape[1]) != len(self._bands):
            raise InputError(
                f"The probe has {bands} bands and the gallery {len(self._bands)}. Use the same for both."
            )
        samples = np.arange(len(self.palm)) if among is None else among
        skin = self._skin if among is None else self._skin[:, among]
        # The probes go through each stage together, so that the gallery stays in the processor's cache.
        rois = self._cleaned(probes)
        templates = np.array([code.encode(band) for band in rois.swapaxes(0, 1)])
        probe_skin = np.transpose([code.shows_skin(band) for band in templates])
        ready = list(map(_Probe, rois, map(Texture.of, rois, probes.places, probe_skin)))
        if len(samples) < SKIM_FROM:
            for probe, results in zip(ready, self._compare(templates, samples).swapaxes(0, 1), strict=True):
                yield self._search(probe, results[:, None], samples, sure, look_again=True)
            return
        look_again = len(samples) <= _SECOND_LOOK_UP_TO
        for probe, codes in zip(ready, templates.swapaxes(0, 1), strict=True):
            skims = np.array(list(map(code.Skimmer.distances, self._skimmers, codes)))
            usable = skin & probe.texture.usable[:, None]
            distances = _mean(skims if among is None else skims[:, among], usable) + np.float32(2 * ALIGNED)
            pool = least(distances, max(_LEAST_POOL, len(samples) // _SAMPLES_A_POOLED))
            results = self._compare(codes[:, None], samples[pool])
            distances[pool] = self._search(probe, results, samples[pool], sure, look_again)
            yield distances

    def _search(
        self, probe: _Probe, results: Array, samples: Integers, sure: float, look_again: bool
    ) -> Floats:
        """A probe's distances to some samples, from the code's (band, 1, sample) `results` for them."""
        (rois, texture), palm = probe, self.palm[samples]
        usable = np.take(self._skin, samples, axis=1) & texture.usable[:, None]
        shares, poses = _ranked(results, usable)
        distances: Floats = np.float32(ALIGNED) + shares[0]
        first = _best_of_each(shares[0], palm, _FIRST_PALMS + (not look_again))
        distances[first] = distance_of(self._align(texture, samples[first], poses(0, first)))
        if not len(first) or distances[first].min() <= sure or not look_again:
            return distances

        posed = np.array([code.encode(_posed(roi)) for roi in rois])
        shares, poses = _ranked(self._compare(posed, samples, thorough=True), usable)
        if (compared := np.isfinite(shares[0])).sum() >= _LEAST_TO_LEVEL:
            # A pose that leaves much of the ROI blank is further from everybody, its own palm included.
            shares -= np.median(shares[:, compared], axis=1, keepdims=True)
        shares[0, first] = np.inf

        def attempt(outer: Integers, at: Integers) -> None:
            weights = self._align(texture, samples[at], _POSES[outer] @ poses(outer, at))
            np.minimum.at(distances, at, distance_of(weights))
            shares[outer, at] = np.inf

        attempt(*_tries(shares, _SECOND_TRIES))
        if sure < distances.min() < sure**_NEAR_MISS:
            shares[:, palm != palm[distances.argmin()]] = np.inf
            attempt(*_tries(shares, _LAST_TRIES))
        return distances

    def evidence_between(self, sample: int, others: Integers) -> Floats:
        """Return the evidence that an enrolled sample shows the same palm as each of some others."""
        templates = np.array([band[sample] for band in self._bands])
        usable = self._skin[:, others] & self._skin[:, sample, None]
        poses = _ranked(self._compare(templates[:, None], others), usable)[1](0, np.arange(len(others)))
        weights = self._align(self.textures(np.array([sample]))[0], others, poses)
        return weights[usable.any(axis=0)]

    def textures(self, samples: Integers) -> list[Texture]:
        """Return the textures of some samples. They are kept, up to a limit."""
        found = {sample: self._textures.get(sample) for sample in samples.tolist()}
        if missing := sorted(sample for sample, texture in found.items() if texture is None):
            views = self._read(np.array(missing))
            for sample, rois, places in zip(missing, self._cleaned(views), views.places, strict=True):
                found[sample] = texture = Texture.of(rois, places, self._skin[:, sample])
                if len(self._textures) < self.kept_samples:
                    self._textures[sample] = texture
        return [one for sample in samples.tolist() if (one := found[sample])]

    @cached_property
    def _skimmers(self) -> list[code.Skimmer]:
        return [code.Skimmer(band) for band in self._bands]

    def _compare(self, templates: Array, samples: Integers, thorough: bool = False) -> Array:
        """The code's (band, row, sample) results for (band, row) templates."""
        return np.array(
            [code.compare(*pair, samples, thorough) for pair in zip(templates, self._bands, strict=True)]
        )

    def _align(self, probe: Texture, samples: Integers, poses: Floats) -> Floats:
        weights = np.empty(len(samples), np.float32)

        def fill(part: slice) -> None:
            weights[part] = evidence(probe, self.textures(samples[part]), poses[part], self._most_shared)

        list(in_threads(fill, parts(len(samples), _PAIRS_A_THREAD)))
        return weights

    def _learn_patterns(self) -> list[Pattern | None]:
        if not len(self.cohort):
            return [None] * len(self._bands)
        views, palm = self._read(self.cohort), self.palm[self.cohort]
        return [Pattern.learn(views.rois[:, k], views.places[:, k], palm) for k in range(len(self._bands))]

    def _bound_patterns(self) -> Floats:
        """Where different palms share nothing in place, a palm that has hardly moved is not held in doubt."""
        firsts = self.cohort[np.unique(self.palm[self.cohort], return_index=True)[1]]
        textures = self.textures(firsts[:: len(firsts) // _BOUNDING_PALMS + 1])
        bounds = most_shared(list(pairwise(textures)), len(self._bands))
        bounds[[pattern is not None for pattern in self.patterns]] = np.inf
        return bounds

    def _cleaned(self, views: Views) -> Floats:
        rois = views.rois.copy() if any(self.patterns) else views.rois
        for band, pattern in enumerate(self.patterns):
            if pattern:
                rois[:, band] = list(map(pattern.removed, rois[:, band], views.places[:, band]))
        return rois

    def _encode_again(self) -> None:
        self._bands = [band.copy() for band in self._bands]
        for start in range(0, len(self.palm), _ENCODED_AT_ONCE):
            some = np.arange(start, min(start + _ENCODED_AT_ONCE, len(self.palm)))
            for band, rois in zip(self._bands, self._cleaned(self._read(some)).swapaxes(0, 1), strict=True):
                band[some] = code.encode(rois)


def _ranked(results: Array, usable: Mask) -> tuple[Floats, Callable[[Integers | int, Integers], Floats]]:
    """For (band, pose, sample) results: (pose, sample) distances, and a lookup of the best band's maps."""

    def poses(pose: Integers | int, at: Integers) -> Floats:
        return code.poses(np.where(usable[:, at], results[:, pose, at], results.max(initial=0)).min(axis=0))

    return _mean(code.shares(results), usable[:, None]), poses


def _best_of_each(shares: Floats, palm: Integers, palms: int) -> Integers:
    """The nearest sample of each of the nearest `palms`."""
    found: list[int] = []
    for _ in range(min(palms, len(palm))):
        shares = np.where(palm == palm[found[-1]], np.inf, shares) if found else shares
        if not shares[best := int(shares.argmin())] < np.inf:
            break
        found.append(best)
    return np.array(found, np.int64)


def _tries(shares: Floats, count: int) -> tuple[Integers, Integers]:
    """The poses and samples of the best of (pose, sample) distances, with only a few for any one sample."""
    poses = np.argsort(shares, axis=0, kind="stable")[:_TRIES_A_SAMPLE]
    prices = _PRICE_OF_ANOTHER_TRY * np.arange(_TRIES_A_SAMPLE)[:, None]
    tries = least((np.take_along_axis(shares, poses, axis=0) + prices).ravel(), count)
    return poses.ravel()[tries], tries % shares.shape[1]


def _mean(shares: Floats, usable: Mask) -> Floats:
    """The mean over the usable bands, which come first; infinite where there is none."""
    if usable.all():
        return np.asarray(shares[0] if len(shares) == 1 else shares.mean(axis=0))
    total, bands = (shares * usable).sum(axis=0), usable.sum(axis=0, dtype=np.float32)
    return np.asarray(np.divide(total, bands, out=np.full_like(total, np.inf), where=bands > 0))


def least(values: Floats, count: int) -> Integers:
    """Return the ascending indices of the `count` smallest finite values. A tie goes to the first."""
    within = np.zeros(0, np.int64)
    if len(values) > _SAMPLED * count:  # A sample's quantile saves ordering the whole of a large gallery.
        bound = np.partition(values[::_SAMPLED], rank := 2 * count // _SAMPLED)[rank]
        within = np.flatnonzero(values <= min(bound, np.finfo(values.dtype).max))
    if len(within) < count:
        within = np.flatnonzero(values < np.inf)
    if len(within) > count:
        bound = np.partition(values[within], count - 1)[count - 1]
        nearer, tied = within[values[within] < bound], within[values[within] == bound]
        within = np.sort(np.concatenate([nearer, tied[: count - len(nearer)]]))
    return within


def _posed(roi: Floats) -> Floats:
    """The ROI in each of the poses. What is brought in from outside it is NaN, and is coded as blank."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.array(
        [cv2.warpAffine(roi, pose[:2], roi.shape, flags=flags, borderValue=np.nan) for pose in _POSES]
    )
