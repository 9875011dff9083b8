"""What became of each probe in a fold: its scores, and the samples that gave them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.recognition.metrics import Scores
from palmlab.recognition.protocol import Fold


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A fold's scores. `own` and `rival` are each probe's nearest samples, of its palm and of any other."""

    fold: Fold
    palm: Integers  # Of every sample.
    scores: Scores
    own: Integers
    rival: Integers

    @classmethod
    def of(cls, fold: Fold, table: Floats, scores: Scores, palm: Integers) -> "Outcomes":
        """Read a fold's (probe, gallery) table, which is not needed afterwards."""
        order = np.argsort(palm[fold.gallery], kind="stable")
        palms, starts, counts = np.unique(palm[fold.gallery][order], return_index=True, return_counts=True)
        columns = order[starts[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)]
        own_palm, rows = np.searchsorted(palms, palm[fold.probes]), np.arange(len(table))
        if fold.all_against_all:
            own, rival = columns[own_palm, np.nanargmin(scores.genuine, axis=1)], np.nanargmin(table, axis=1)
        else:
            rival_palm = scores.impostor.argmin(axis=1)
            own, rival = (
                columns[chosen, table[rows[:, None], columns[chosen]].argmin(axis=1)]
                for chosen in (own_palm, rival_palm + (rival_palm >= own_palm))
            )
        return cls(fold, palm, scores, fold.gallery[own], fold.gallery[rival])

    @cached_property
    def own_distance(self) -> Floats:
        return np.asarray(np.fmin.reduce(self.scores.genuine.reshape(len(self.own), -1), axis=1))

    @cached_property
    def rival_distance(self) -> Floats:
        return np.asarray(np.fmin.reduce(self.scores.impostor, axis=1))

    @cached_property
    def columns(self) -> Integers:
        """A sample for each column of `distances`: each palm's first, or in all against all every one."""
        if self.fold.all_against_all:
            return self.fold.gallery
        return self.fold.gallery[np.unique(self.palm[self.fold.gallery], return_index=True)[1]]

    def distances(self) -> Floats:
        """Return the (probe, column) distances. A sample's distance to itself is NaN."""
        same = self.palm[self.fold.probes, None] == self.palm[self.columns]
        if self.fold.all_against_all:
            table, genuine = self.scores.impostor.copy(), self.scores.genuine
            table[same] = genuine[np.arange(genuine.shape[1]) < same.sum(axis=1, keepdims=True)]
        else:
            table = np.empty(same.shape, np.float32)
            table[same], table[~same] = self.scores.genuine, self.scores.impostor.ravel()
        return table

    def refusing_from(self, false_match_rate: float) -> float:
        """Return the least distance that must be refused to keep to this rate."""
        impostor = self.scores.impostor.ravel()
        allowed = int(false_match_rate * np.count_nonzero(~np.isnan(impostor)))
        return float(np.partition(impostor, allowed)[allowed])
