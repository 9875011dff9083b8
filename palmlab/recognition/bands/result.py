"""What a band study found, and the settings that its figures rest on.

Rates are fractions; `cu` is None for a matcher that has no Cu.
"""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from palmlab.core.arrays import Floats
from palmlab.core.bands import describe_bands

NEAR_INFRARED_FROM_NM = 755.0  # The paper's visible range ends at 750 nm, and its infrared starts at 760.
MAX_GROUPS = 40  # Of people. They bound the error counts' memory, whatever the size of the study.
CORRELATED_CUBES = 1000  # More would read a large study a second time for the third decimal.
HELD_OUT_PARTS = 5
RESAMPLES = 200
CONFIDENCE = 0.95
ACCURACY_DIGITS = 12  # Equal accuracies may differ past these, by the order of adding.
CEILING = 0.995
LEAST_USEFUL_RANK1 = 0.8  # Below it, a ranking tells more of the matcher's faults than of the bands.
HARDEST_SHARE = 0.05  # Of the probes: those over which a margin is averaged.


@dataclass(frozen=True)
class Combination:
    """Ascending bands, and their rank-1 accuracy on all probes: the mean of the folds.

    For light sources `bands_nm` are their centres. Parts also have their names, and perhaps a total price.
    """

    cu: float | None
    bands_nm: tuple[float, ...]
    rank1: float
    parts: tuple[str, ...] = field(default=(), kw_only=True)
    price: float | None = field(default=None, kw_only=True)

    @property
    def title(self) -> str:
        """Its parts or its bands, in words."""
        return " + ".join(self.parts) or describe_bands(self.bands_nm)

    @property
    def size(self) -> int:
        return len(self.bands_nm)


@dataclass(frozen=True)
class Best(Combination):
    """The winner of one Cu and size, out of `combinations`, of which `tied` reach its accuracy.

    `held_out_rank1` scores each person with bands that were chosen on other people. `band_wins` is, for
    each wavelength, the share of resamples of the people in which it is among the winning bands. A study
    of one person has neither.
    """

    combinations: int
    tied: int
    runners_up: tuple[Combination, ...]
    held_out_rank1: float | None
    held_out_bands_nm: tuple[tuple[float, ...], ...]
    band_wins: tuple[float, ...] | None
    first_stage_rank1: float | None = None  # What the search saw, if `rank1` was then measured in full.


@dataclass(frozen=True, eq=False)
class Curve:
    """One Cu's accuracy for each band, and for each pair with the single bands on the diagonal.

    `pair_rank1` is None when pairs were not searched.
    """

    cu: float | None
    band_rank1: Floats
    pair_rank1: Floats | None
    best_visible: Combination | None
    best_near_infrared: Combination | None


@dataclass(frozen=True)
class Margin(Combination):
    """How far the nearest wrong palm lies behind the right one, in standard deviations a band."""

    margin: float


@dataclass(frozen=True)
class Recommendation(Combination):
    """The bands to use. `margins`, widest first, separate those that tie at the ceiling of accuracy."""

    reason: str
    at_ceiling: bool
    margins: tuple[Margin, ...]
    too_poor: bool  # The matcher gets too many probes wrong to rank bands.


@dataclass(frozen=True)
class FakeCheck:
    """Whether a set can refuse a dry copy. If not, `add` names the sources with which it could, if any."""

    refuses: bool
    add: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class SourceSet(Margin):
    """The best light sources of one number: by accuracy, and at its ceiling by margin.

    The losses are the worst from moving each source's spectrum up or down by the tolerance.
    """

    held_out_rank1: float | None
    tolerance_rank1_loss: float
    tolerance_margin_loss: float
    fakes: FakeCheck


@dataclass(frozen=True)
class Design:
    """What a study of light sources adds. `by_budget` has each set that beats all the cheaper ones."""

    tolerance_nm: float
    sets: tuple[SourceSet, ...]
    by_budget: tuple[Margin, ...]


@dataclass(frozen=True, eq=False)
class BandStudy:
    """A band study's findings. `best` runs through each Cu's sizes in turn; `probes` is for each fold."""

    matcher: str
    matcher_title: str
    matcher_description: str
    wavelengths_nm: tuple[float, ...]
    probes: tuple[int, ...]
    best: tuple[Best, ...]
    curves: tuple[Curve, ...]
    correlation: Floats
    recommendation: Recommendation
    search_s: float
    parts: tuple[str, ...] = ()  # The name at each of `wavelengths_nm`, if parts were searched.
    design: Design | None = None
    first_stage: bool = False  # Whether the search, and so all but the winners' `rank1`, used a quick stage.
    skimmed: bool = False  # Whether that stage only estimated the distances to strangers.

    def setting(self, cu: float | None) -> str:
        """Name one search of the study: by its Cu, or by the matcher if that has none."""
        return self.matcher_title if cu is None else f"Cu {cu:g}"

    def summary(self) -> dict[str, Any]:
        """Return the findings, ready for JSON. The two maps are left to the report."""
        findings = {
            "matcher": self.matcher,
            "wavelengths_nm": self.wavelengths_nm,
            "probes": sum(self.probes) / len(self.probes),
            "best": self.best,
            "single_bands": [
                {
                    "cu": curve.cu,
                    "rank1": curve.band_rank1.tolist(),
                    "best_visible": curve.best_visible,
                    "best_near_infrared": curve.best_near_infrared,
                }
                for curve in self.curves
            ],
            "recommendation": self.recommendation,
            "search_s": self.search_s,
            "first_stage": self.first_stage,
            "skimmed": self.skimmed,
            "parts": self.parts,
            "design": self.design,
        }
        return dict(json.loads(json.dumps(findings, default=asdict)))
