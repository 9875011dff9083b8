"""An evaluation's scores with their labels, as arrays and as a CSV file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Floats, Integers, Mask
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.recognition.outcomes import Outcomes
from palmlab.storage.atomic import replacing

_HEADER = "fold,probe_subject,probe_hand,probe_session,probe_sample,gallery_subject,gallery_hand,distance"


@dataclass(frozen=True, eq=False)
class FoldScores:
    """One fold's normalised distances, from each probe to each gallery palm. Smaller is more alike.

    In all against all the columns are samples, and a sample's distance to itself is NaN.
    """

    outcomes: Outcomes
    records: Sequence[CubeRecord]

    @property
    def probes(self) -> list[CubeRecord]:
        """The cube of each row."""
        return [self.records[index] for index in self.outcomes.fold.probes]

    @property
    def gallery(self) -> list[CubeRecord]:
        """For each column, the palm's first enrolled cube."""
        return [self.records[index] for index in self.outcomes.columns]

    @cached_property
    def distances(self) -> Floats:
        """float32 (probe, gallery)."""
        return self.outcomes.distances()

    @property
    def same_palm(self) -> Mask:
        """Which of `distances` are genuine."""
        palm = self.outcomes.palm
        return np.asarray(palm[self.outcomes.fold.probes, None] == palm[self.outcomes.columns])

    @property
    def genuine(self) -> Floats:
        """The distances between samples of one palm, in one row."""
        return _numbers(self.outcomes.scores.genuine)

    @property
    def impostor(self) -> Floats:
        """The distances between different palms, in one row."""
        return _numbers(self.outcomes.scores.impostor)

    @property
    def rank(self) -> Integers:
        """The place of each probe's own palm, from 1."""
        return self.outcomes.scores.rank


def write_scores(folds: Sequence[FoldScores], path: Path, monitor: Monitor) -> None:
    """Write a row for each probe and column. Raise `StorageError` if the disk fails.

    No ID needs quoting or can start a formula, so the millions of rows are joined without a CSV writer.
    """
    by_sample = folds[0].outcomes.fold.all_against_all
    total, done = sum(len(fold.rank) for fold in folds), 0
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.write(_HEADER + ",gallery_session,gallery_sample" * by_sample + "\n")
        for number, fold in enumerate(folds, 1):
            for rows in _rows(number, fold, by_sample):
                monitor.report("Writing the scores", done := done + 1, total)
                file.write(rows)


def _rows(number: int, fold: FoldScores, by_sample: bool) -> Iterator[str]:
    """Each probe's rows. Nine digits give a float32 back exactly."""
    ends = [
        f"{r.subject},{r.hand or ''},%.9g{f',{r.session},{r.sample}' * by_sample}\n" for r in fold.gallery
    ]
    outcomes = fold.outcomes
    column_palm, tied = outcomes.palm[outcomes.columns], outcomes.own_distance == outcomes.rival_distance
    for place, (probe, distances) in enumerate(zip(fold.probes, outcomes.distances(), strict=True)):
        start, lines = f"{number},{probe.subject},{probe.hand or ''},{probe.session},{probe.sample},", ends
        if by_sample or tied[place]:
            order = np.flatnonzero(~np.isnan(distances))
            if tied[place]:  # Whoever takes the first of the least distances must get the same winner.
                own = column_palm[order] == outcomes.palm[outcomes.fold.probes[place]]
                order = order[np.argsort(own != (fold.rank[place] == 1), kind="stable")]
            lines, distances = [ends[column] for column in order.tolist()], distances[order]
        yield (start + start.join(lines)) % tuple(distances.tolist())


def _numbers(scores: Floats) -> Floats:
    return np.asarray(scores[~np.isnan(scores)])
