"""Checks the labels of enrolled samples against their pictures, with far fewer comparisons than all pairs.

The code's first stage joins each palm's samples into groups that surely show one palm. A few samples then
stand for each group, and only what is left in doubt is aligned with care.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers, Mask
from palmlab.core.monitor import Monitor
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.matchers.orientation.decisions import Gallery
from palmlab.recognition.matchers.orientation.search import SKIM_FROM, least

_STAND_INS = 3
_PAIRS_TO_CHOOSE_A_BAND = 32
_SHORTLIST = 32
_ROWS_AT_ONCE = 128
# In the first stage, strangers lie near 0.42. The spreads are theirs, below their median.
_SURELY_SAME, _SURE_SPREADS, _WORTH_ALIGNING_SPREADS, _LEAST_STRANGER_PAIRS = 0.35, 8.0, 4.0, 30
_LEAST_PAIRS_ALIGNED, _PALMS_A_PAIR_ALIGNED = 8, 25
_COPY_SHARE, _COPY_CORRELATION = 0.08, 0.98  # At that correlation, 6.4 % of signs differ.
_SAVED_AGAIN_SHARE = 0.025  # Half of what the two most alike of 11,000 real captures differ by.
_JOINING_RATE = 1e-2  # That a stray is taken for the palm that it is filed under.
_ACCUSING_RATE = 1e-3  # That any two strangers of a study are called one palm.
_FAR = np.float32(1)


@dataclass(frozen=True, eq=False)
class Stray:
    """Samples that do not match `own`, a sample of their palm. `owner` is another palm's that they match."""

    samples: Integers
    own: int
    owner: int | None


@dataclass(frozen=True, eq=False)
class Findings:
    """What the pictures say, by sample index."""

    groups: list[Integers]  # The samples that bear out each palm's label.
    same_palms: list[tuple[int, int]]  # Matching samples from the groups of two palms.
    strays: list[Stray]
    copies: list[tuple[int, int]]  # A sample, and a later one with the same picture.

    def as_json(self) -> dict[str, Any]:
        """Return what `from_json` reads."""
        strays = [(one.samples.tolist(), one.own, one.owner) for one in self.strays]
        return vars(self) | {"groups": [group.tolist() for group in self.groups], "strays": strays}

    @classmethod
    def from_json(cls, kept: dict[str, Any]) -> Self:
        """Return the findings that `as_json` gave."""
        same_palms, copies = ([(one, other) for one, other in kept[key]] for key in ("same_palms", "copies"))
        strays = [Stray(np.array(samples), own, owner) for samples, own, owner in kept["strays"]]
        return cls(list(map(np.array, kept["groups"])), same_palms, strays, copies)


@dataclass(frozen=True, eq=False)
class LabelCheck:
    """Samples' `templates` for each band, their `palm`, a way to `read` some, and their gallery."""

    templates: Sequence[Array]
    palm: Integers
    read: Callable[[Integers], Views]
    gallery: Callable[[], Gallery]  # Slow to make, and not always needed.
    monitor: Monitor
    _copies: dict[int, int] = field(default_factory=dict)

    def run(self, samples: Integers) -> Findings:
        """Check the samples with these indices, all of which show skin."""
        order = samples[np.argsort(self.palm[samples], kind="stable")]
        palms = np.split(order, np.flatnonzero(np.diff(self.palm[order])) + 1)
        sure, likely = self._limits(np.array([members[0] for members in palms]))
        by_palm = []
        for done, members in enumerate(palms):
            self.monitor.report("Checking each palm", done, len(palms))
            by_palm.append(self._groups(members, sure))
        stand_ins = np.concatenate([_spread(group, _STAND_INS) for groups in by_palm for group in groups])
        mains, strays = [], []
        for done, groups in enumerate(by_palm):
            self.monitor.report("Placing strays", done, len(palms))
            second, most = [0, *sorted(map(len, groups))][-2:]
            undisputed = most if most > 2 * second else None
            owners = [
                None if len(one) == undisputed else self._owner(one, stand_ins, likely) for one in groups
            ]
            # What also matches another palm has the weaker claim to this label.
            main = int(
                np.argmax(
                    [len(group) / (1 + (one is not None)) for group, one in zip(groups, owners, strict=True)]
                )
            )
            mains.append(groups.pop(main))
            del owners[main]
            strays += [
                Stray(group, int(mains[-1][0]), one) for group, one in zip(groups, owners, strict=True)
            ]
        in_main = set(np.concatenate(mains).tolist())
        strays = [one if one.owner in in_main else replace(one, owner=None) for one in strays]
        for stray in strays:
            if stray.owner is not None:
                theirs = np.flatnonzero(self.palm == self.palm[stray.owner])
                self._note_copies(stray.samples, theirs, self._first_stage(stray.samples, theirs))
        same_palms = self._same_palms(
            np.concatenate([_spread(main, _STAND_INS) for main in mains]), sure, likely
        )
        return Findings(mains, same_palms, strays, [(first, copy) for copy, first in self._copies.items()])

    @cached_property
    def _bands(self) -> list[Array]:
        """The bands' templates. The first are those that best tell a palm's own samples from another's."""
        order = np.argsort(self.palm, kind="stable")
        pairs, apart = np.column_stack([order[:-1], order[1:]]), np.diff(self.palm[order]) != 0
        count = _PAIRS_TO_CHOOSE_A_BAND * (len(self.templates) > 1)

        def mean(band: Array, kind: Mask) -> float:
            found = [
                code.distances(band[pair[:1]], band, pair[1:]).item() for pair in _spread(pairs[kind], count)
            ]
            return sum(found) / max(len(found), 1)

        return sorted(self.templates, key=lambda band: mean(band, ~apart) - mean(band, apart))

    def _first_stage(self, probes: Integers, others: Integers) -> Floats:
        """By the best band in which both show skin. What one band leaves in doubt is aligned in all."""
        table = np.full((len(probes), len(others)), _FAR)
        for band in self._bands:
            usable = code.shows_skin(band, probes)[:, None] & code.shows_skin(band, others) & (table == _FAR)
            if usable.any():
                table = np.where(usable, code.distances(band[probes], band, others), table)
        return table

    def _limits(self, one_of_each: Integers) -> tuple[float, float]:
        """The first stage's distances for a sure match and a likely one. Blur draws strangers closer."""
        some = _spread(one_of_each, 64)
        if len(some) * (len(some) - 1) < _LEAST_STRANGER_PAIRS:
            return _SURELY_SAME - 0.03, float(_FAR)
        strangers = self._first_stage(some, some)[~np.eye(len(some), dtype=bool)]
        low, middle = np.quantile(strangers, [0.16, 0.5]).tolist()
        sure = min(_SURELY_SAME, middle - _SURE_SPREADS * (middle - low))
        return sure, middle - _WORTH_ALIGNING_SPREADS * (middle - low)

    def _groups(self, members: Integers, sure: float) -> list[Integers]:
        """One palm's samples, divided into those that match each other."""
        table = self._first_stage(members, members)
        self._note_copies(members, members, np.where(members[:, None] > members, table, _FAR))
        near, label = np.minimum(table, table.T) <= sure, np.arange(len(members))
        np.fill_diagonal(near, True)
        while (label != (lowest := np.where(near, label, len(label)).min(axis=1))).any():
            label = lowest
        groups, settled = sorted((members[label == one] for one in np.unique(label)), key=len), []
        while len(groups) > 1:
            group = groups.pop(0)
            if (match := self._joins(group, np.concatenate(groups))) is None:
                settled.append(group)
            else:
                groups = [np.union1d(other, group) if match in other else other for other in groups]
        return sorted(settled + groups, key=lambda group: group[0])

    def _joins(self, group: Integers, others: Integers) -> int | None:
        """One of the palm's other samples that the group matches."""
        found = (self._match(one, others, _JOINING_RATE, len(others)) for one in _spread(group, 2).tolist())
        return next((match for match in found if match is not None), None)

    def _owner(self, group: Integers, stand_ins: Integers, likely: float) -> int | None:
        """A sample of another palm that the group matches."""
        others, some = stand_ins[self.palm[stand_ins] != self.palm[group[0]]], _spread(group, 2)
        for sample, distances in zip(some.tolist(), self._first_stage(some, others), strict=True):
            near = others[least(np.where(distances < likely, distances, np.inf), _SHORTLIST)]
            if len(near) and (match := self._match(sample, near, _ACCUSING_RATE, len(others))) is not None:
                return match
        return None

    def _match(self, sample: int, among: Integers, rate: float, comparisons: int) -> int | None:
        """The nearest of some samples by the careful search, if it is near enough."""
        self.monitor.check()
        view, gallery = self.read(np.array([sample])), self.gallery()
        distances = gallery.distances(view, rate / comparisons * len(among), among)
        return (
            int(among[distances.argmin()])
            if distances.min() <= gallery.threshold(rate, comparisons)
            else None
        )

    def _same_palms(self, stand_ins: Integers, sure: float, likely: float) -> list[tuple[int, int]]:
        nearest: dict[tuple[int, int], tuple[float, int, int]] = {}
        for distance, one, other in sorted(self._close_pairs(stand_ins, likely)):
            palms = sorted((int(self.palm[one]), int(self.palm[other])))
            nearest.setdefault((palms[0], palms[1]), (distance, one, other))
        most = _LEAST_PAIRS_ALIGNED + len(stand_ins) // _STAND_INS // _PALMS_A_PAIR_ALIGNED
        found = []
        for distance, one, other in nearest.values():
            if distance > sure and (most := most - 1) < 0:
                break
            among = stand_ins[self.palm[stand_ins] == self.palm[other]]
            if (match := self._match(one, among, _ACCUSING_RATE, len(stand_ins) ** 2 // 2)) is not None:
                found.append((min(one, match), max(one, match)))
        return found

    def _close_pairs(self, samples: Integers, likely: float) -> list[tuple[float, int, int]]:
        """Each sample's nearest among the earlier palms', where that is within `likely`."""
        skin = np.array([code.shows_skin(band, samples) for band in self._bands])
        skimmers = [code.Skimmer(band[samples]) for band in self._bands if len(samples) >= SKIM_FROM]
        earlier = np.searchsorted(self.palm[samples], self.palm[samples])
        step = 1 if skimmers else _ROWS_AT_ONCE
        pairs = []
        for start in range(int(np.count_nonzero(earlier == 0)), len(samples), step):
            self.monitor.report("Comparing palms", start, len(samples))
            rows = np.arange(start, min(start + step, len(samples)))
            columns = np.arange(earlier[rows[-1]])
            if skimmers:
                band = skin[:, start].argmax()
                skims = skimmers[band].distances(self._bands[band][samples[start]], len(columns))
                columns = least(skims, _SHORTLIST)
            table = np.where(
                columns < earlier[rows, None], self._first_stage(samples[rows], samples[columns]), np.inf
            )
            found = zip(
                table.min(axis=1).tolist(), samples[rows], samples[columns[table.argmin(axis=1)]], strict=True
            )
            pairs += [(distance, int(one), int(other)) for distance, one, other in found if distance < likely]
        return pairs

    def _note_copies(self, samples: Integers, others: Integers, table: Floats) -> None:
        """Two captures can agree in their lines. Only copies agree in nearly every bit, or in their grain."""
        if not len(rows := np.flatnonzero(table.min(axis=1) < _COPY_SHARE)):
            return
        pairs = np.column_stack([samples[rows], others[table[rows].argmin(axis=1)]])
        rois = self.read(needed := np.unique(pairs)).rois
        grains = dict(zip(needed.tolist(), np.diff(rois[:, rois.shape[1] // 2]), strict=True))
        for (copy, first), share in zip(pairs.tolist(), table[rows].min(axis=1).tolist(), strict=True):
            ours, theirs = grains[copy], grains[first]
            least_product = _COPY_CORRELATION * np.sqrt(np.vdot(ours, ours) * np.vdot(theirs, theirs))
            if share < _SAVED_AGAIN_SHARE or np.vdot(ours, theirs) > least_product:
                self._copies[copy] = first


def _spread(samples: Integers, count: int) -> Integers:
    """At most `count` of them, from the first to the last, and so from every session."""
    return (
        samples
        if len(samples) <= count
        else samples[np.linspace(0, len(samples) - 1, count).round().astype(int)]
    )
