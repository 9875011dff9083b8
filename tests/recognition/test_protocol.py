import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palmlab.core.errors import InputError
from palmlab.recognition.protocol import folds
from tests.recognition.textures import grid, labelled


def test_the_papers_study_has_its_gallery_and_probes():
    samples = grid(390, samples=7)
    for session, fold in enumerate(folds(samples), 1):
        assert (len(fold.gallery), len(fold.probes)) == (1170, 4290)
        assert set(samples.session[fold.gallery]) == {session}
        assert set(samples.sample[fold.gallery]) == {1, 2, 3}


@pytest.mark.parametrize(
    ("sessions", "chosen"),
    [((1,), [1]), ((2027, 2026), [2026, 2027]), ((0, 1), [0, 1]), ((0, 1, 2, 3), [1, 2])],
)
def test_sessions_may_be_numbered_otherwise(sessions, chosen):
    samples = grid(2, sessions)
    assert [samples.session[fold.gallery[0]] for fold in folds(samples)] == chosen


def test_a_palm_that_missed_a_session_sits_out_that_fold():
    samples = grid(3)
    samples = samples.select((samples.palm != 2) | (samples.session == 1))
    first, second = folds(samples)
    assert set(samples.palm[first.probes]) == {0, 1, 2}
    assert set(samples.palm[second.probes]) == set(samples.palm[second.gallery]) == {0, 1}


@pytest.mark.parametrize("samples", [grid(0), grid(1), grid(5, (1,), 3)])
def test_too_little_is_refused_with_a_remedy(samples):
    with pytest.raises(InputError, match="at least two palms"):
        folds(samples)


@given(st.sets(st.tuples(st.integers(0, 3), st.integers(1, 2), st.integers(2, 9))), st.randoms())
def test_the_gallery_is_each_palms_lowest_samples_in_any_order(extra, random):
    rows = sorted(extra | {(palm, session, 9) for palm in range(4) for session in (1, 2)})
    random.shuffle(rows)
    for session, fold in enumerate(folds(labelled(rows)), 1):
        expected = [sorted(row for row in rows if row[:2] == (palm, session))[:3] for palm in range(4)]
        assert {rows[index] for index in fold.gallery} == {row for palm in expected for row in palm}
        assert np.array_equal(np.sort(np.r_[fold.gallery, fold.probes]), np.arange(len(rows)))
