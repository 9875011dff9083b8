"""A quicker stand-in for the orientation code's first stage, for the search of a large study.

A probe is compared properly with its own palm alone. Its distances to the others come from the code's skim,
which is fifteen times quicker, and are given the mean and the spread that the first stage gives strangers.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.recognition.bands.enrolment import Enrolment
from palmlab.recognition.fusion import Scale
from palmlab.recognition.matcher import Model
from palmlab.recognition.matchers.orientation import code

_CALIBRATING_SAMPLES = 24


@dataclass(frozen=True, eq=False)
class SkimmedEnrolment(Enrolment):
    """An enrolment whose tables estimate the strangers' distances. `palm` is every sample's."""

    palm: Integers
    skim_scale: Scale

    @classmethod
    def of(cls, model: Model, templates: Array, gallery: Integers, palm: Integers) -> "SkimmedEnrolment":
        """Enrol a band, with both scales from a few of the gallery's samples against all the others."""
        rows = gallery[:: max(len(gallery) // _CALIBRATING_SAMPLES, 1)]
        full, skimmer = code.distances(templates[rows], templates, gallery), code.Skimmer(templates[gallery])
        skims = np.array([skimmer.distances(template) for template in templates[rows]])
        distinct, strangers = rows[:, None] != gallery, palm[rows, None] != palm[gallery]
        scale = Scale(float(full[distinct].mean()), float(full[distinct].std()) or 1.0)
        wanted, found = scale.normalise(full)[strangers], skims[strangers]
        deviation = float(found.std() / wanted.std()) if found.std() and wanted.std() else 1.0
        return cls(
            model,
            templates,
            gallery,
            scale,
            palm,
            Scale(float(found.mean() - deviation * wanted.mean()), deviation),
        )

    @cached_property
    def _skimmer(self) -> code.Skimmer:
        return code.Skimmer(self.templates[self.gallery])

    def table(self, probes: Integers) -> Floats:
        table = self.skim_scale.normalise(
            np.array([self._skimmer.distances(self.templates[one]) for one in probes])
        )
        probe_palm, gallery_palm = self.palm[probes], self.palm[self.gallery]
        for palm in np.unique(probe_palm):
            rows, columns = np.flatnonzero(probe_palm == palm), np.flatnonzero(gallery_palm == palm)
            own = code.distances(self.templates[probes[rows]], self.templates, self.gallery[columns])
            table[rows[:, None], columns] = self.scale.normalise(own)
        return table
