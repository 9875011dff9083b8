"""The published results, which stand beside ours and are never used to compute them."""

from palmlab.recognition.bands.result import Combination

CITATION = "Z. Guo, L. Zhang and D. Zhang, “Feature Band Selection for Multispectral Palmprint Recognition”"

SINGLE_BANDS = tuple(
    Combination(cu, (nm,), rank1)
    for cu, accuracies in {
        0.85: (0.8402, 0.8883, 0.8919),
        0.90: (0.8643, 0.9117, 0.9078),
        0.95: (0.8677, 0.9142, 0.9142),
    }.items()
    for nm, rank1 in zip((700.0, 920.0, 960.0), accuracies, strict=True)
)

_TABLE_1 = (
    Combination(0.85, (700.0, 960.0), 0.907331),
    Combination(0.90, (700.0, 960.0), 0.924257),
    Combination(0.95, (700.0, 920.0), 0.928032),
    Combination(0.85, (700.0, 920.0, 960.0), 0.909279),
    Combination(0.90, (700.0, 920.0, 960.0), 0.926449),
    Combination(0.95, (700.0, 880.0, 960.0), 0.932538),
)


def paper_cu(cu: float | None) -> float:
    """Return the paper's Cu to compare with. A matcher that has none is set against the paper's best."""
    return 0.95 if cu is None else cu


def paper_best(cu: float | None, size: int) -> Combination | None:
    """Return the paper's best combination of `size` bands, or None if it gives none.

    >>> paper_best(0.85, 1).bands_nm, paper_best(0.85, 4)
    ((960.0,), None)
    """
    found = [choice for choice in SINGLE_BANDS + _TABLE_1 if (choice.cu, choice.size) == (paper_cu(cu), size)]
    return max(found, key=lambda choice: choice.rank1, default=None)
