"""The fewest bands that are not measurably worse than the best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from palmlab.core.arrays import Floats, Integers
from palmlab.core.words import counted
from palmlab.recognition.bands.result import (
    ACCURACY_DIGITS,
    CEILING,
    CONFIDENCE,
    LEAST_USEFUL_RANK1,
    Best,
    Margin,
    Recommendation,
)

_WORTHWHILE_GAIN = 0.01
_TOO_POOR = (
    f"This matcher is too poor on these palms to rank bands: no choice reaches {LEAST_USEFUL_RANK1:.0%}, "
    "and a better matcher may well prefer others. Its choice is"
)


@dataclass(frozen=True, eq=False)
class Contender:
    """A winner, the bands (combination, size) of all that tie with it, and each group's held-out loss."""

    best: Best
    tied: Integers
    losses: Floats | None
    probes: int  # Of all folds.


def recommend(
    contenders: Sequence[Contender], margins_of: Callable[[Contender], Sequence[Margin]]
) -> Recommendation:
    """Choose the bands to use, and word the reason.

    `contenders` run through the sizes of each Cu. `margins_of` gives the tied choices, widest first, and is
    called only at the ceiling.
    """
    cu = max(contenders, key=_merit).best.cu
    sizes = [contender for contender in contenders if contender.best.cu == cu]
    # Bands that put no more probes right are never worth adding, however the held-out parts fell.
    sizes = sizes[: max(sizes, key=lambda contender: round(contender.best.rank1, ACCURACY_DIGITS)).best.size]
    top = max(sizes, key=_merit)
    chosen = next(contender for contender in sizes if not _measurably_worse(contender, top))
    best = chosen.best
    at_ceiling = best.rank1 >= CEILING
    margins = tuple(margins_of(chosen)) if at_ceiling else ()
    pick = margins[0] if margins else best
    too_poor = max(contender.best.rank1 for contender in contenders) < LEAST_USEFUL_RANK1
    reason = [
        f"{_TOO_POOR if too_poor else 'Use'} {pick.title}"
        f"{'' if cu is None else f' with the variance kept (Cu) at {cu:g}'}: "
        f"{pick.rank1:.2%} of probes are identified.",
        *_why_this_many(chosen, top, sizes, largest=contenders[-1].best.size),
    ]
    if at_ceiling:
        reason.append("Accuracy is at its ceiling, so this study can barely tell good bands apart by it.")
    if len(margins) > 1:
        reason.append(
            f"{best.tied:,} choices tie; of the {len(margins)} most promising, this one leaves the widest "
            f"margin to the nearest wrong palm ({margins[0].margin:.2f} standard deviations a band, "
            f"against {margins[1].margin:.2f} for {margins[1].title})."
        )
    elif best.tied > 1:
        first = "has the shortest wavelengths" if best.price is None else "is the cheapest"
        reason.append(f"{best.tied:,} choices tie, and this one {first}.")
    return Recommendation(
        cu,
        pick.bands_nm,
        pick.rank1,
        " ".join(reason),
        at_ceiling,
        margins,
        too_poor,
        parts=pick.parts,
        price=pick.price,
    )


def _merit(contender: Contender) -> float:
    best = contender.best
    return round(best.rank1 if best.held_out_rank1 is None else best.held_out_rank1, ACCURACY_DIGITS)


def _gain(fewer: Contender, more: Contender) -> tuple[float, float]:
    """The gain in accuracy, and half the width of its confidence interval: a paired t test over groups."""
    if fewer.losses is None or more.losses is None:
        return more.best.rank1 - fewer.best.rank1, 0.0
    gains = fewer.losses - more.losses
    # A few groups can agree by luck, but a count of errors is never surer than its square root.
    standard_error = max(gains.std(ddof=1) * np.sqrt(len(gains)), np.sqrt(abs(gains.sum()) / more.probes))
    return float(gains.sum()), float(stdtrit(len(gains) - 1, (1 + CONFIDENCE) / 2) * standard_error)


def _measurably_worse(contender: Contender, top: Contender) -> bool:
    gain, uncertainty = _gain(contender, top)
    return gain > uncertainty


def _why_this_many(chosen: Contender, top: Contender, sizes: Sequence[Contender], largest: int) -> list[str]:
    def compared(fewer: Contender) -> str:
        gain, uncertainty = _gain(fewer, top)
        return (
            f"Going from {counted(fewer.best.size, 'band')} to {top.best.size} gains "
            f"{100 * gain:.2f} ± {100 * uncertainty:.2f} points ({CONFIDENCE:.0%} confidence)"
        )

    if chosen.best.held_out_rank1 is None:
        return [
            "These are the fewest bands that reach the best accuracy. With one person, nothing can be "
            "said of how they would do on others."
        ]
    size, staged = chosen.best.size, "" if chosen.best.first_stage_rank1 is None else " by the first stage"
    sentences = [
        f"With {counted(size, 'band')} chosen on some people and scored on others, the figure is "
        f"{chosen.best.held_out_rank1:.2%}{staged}."
    ]
    if size > 1:
        sentences.append(f"{compared(sizes[size - 2])}, so fewer bands are measurably worse.")
    if chosen is not top:
        sentences.append(f"{compared(chosen)}, which these people cannot tell from chance.")
        if _gain(chosen, top)[0] >= _WORTHWHILE_GAIN:
            sentences.append("A study of more people may well show that gain to be real.")
    elif size < largest:
        sentences.append(f"More bands, up to {largest}, bring no gain.")
    else:
        sentences.append(f"No more than {counted(size, 'band')} {'was' if size == 1 else 'were'} tried.")
    return sentences
