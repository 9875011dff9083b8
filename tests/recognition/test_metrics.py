import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.metrics import roc_curve

from palmlab.recognition.metrics import ErrorCurve, Scores

TIED_SCORES = st.lists(st.integers(-3, 12), min_size=1, max_size=30).map(np.float32)


def roc(genuine, impostor):
    labels = np.r_[np.ones(len(genuine)), np.zeros(len(impostor))]
    fmr, true_matches, _ = roc_curve(labels, -np.r_[genuine, impostor], drop_intermediate=False)
    return fmr, 1 - true_matches


@given(TIED_SCORES, TIED_SCORES)
def test_the_eer_is_where_scikit_learns_curve_crosses(genuine, impostor):
    fmr, fnmr = roc(genuine, impostor)
    steps = np.arange(len(fmr))
    crossing = brentq(lambda step: np.interp(step, steps, fmr - fnmr), 0, steps[-1])
    assert ErrorCurve.of(genuine, impostor).eer() == pytest.approx(np.interp(crossing, steps, fmr), abs=1e-9)


@given(TIED_SCORES, TIED_SCORES, st.floats(0, 1))
def test_fnmr_at_a_fixed_fmr_agrees_with_scikit_learn(genuine, impostor, rate):
    fmr, fnmr = roc(genuine, impostor)
    assert ErrorCurve.of(genuine, impostor).fnmr_at(rate) == pytest.approx(fnmr[fmr <= rate].min())


@given(st.integers(0, 10**6))
def test_ranks_and_scores_agree_with_sorting_each_row(seed):
    rng = np.random.default_rng(seed)
    gallery_palm = rng.permutation(np.repeat([3, 8, 20, 21], rng.integers(1, 4, 4)))
    probe_palm = rng.choice(gallery_palm, 6)
    table = rng.integers(0, 4, (6, len(gallery_palm))).astype(np.float32)
    scores = Scores.of(table, probe_palm, gallery_palm)
    assert np.array_equal(scores.rank == 1, gallery_palm[table.argmin(axis=1)] == probe_palm)
    for probe, (row, palm) in enumerate(zip(table, probe_palm, strict=True)):
        order = list(dict.fromkeys(gallery_palm[np.argsort(row, kind="stable")]))
        least = {other: row[gallery_palm == other].min() for other in sorted(order)}
        assert scores.rank[probe] == order.index(palm) + 1
        assert scores.genuine[probe] == least.pop(palm)
        assert scores.impostor[probe].tolist() == list(least.values())
