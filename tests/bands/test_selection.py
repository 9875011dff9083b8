from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.result import HELD_OUT_PARTS, MAX_GROUPS
from palmlab.recognition.bands.selection import Tally, deal_people


def test_a_person_is_never_split_and_groups_are_even():
    person = np.repeat(np.arange(100) * 7, 3)
    groups = deal_people(person).reshape(100, 3)
    assert (groups == groups[:, :1]).all()
    assert set(np.bincount(groups[:, 0], minlength=MAX_GROUPS)) == {2, 3}


@settings(max_examples=30, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32 - 1), groups=st.integers(2, 12))
def test_held_out_bands_are_the_first_best_on_the_other_people(seed, groups):
    rng = np.random.default_rng(seed)
    probes = rng.integers(1, 6, (2, groups))
    errors = rng.integers(0, 2, (2, groups, 15)).astype(np.uint16)
    chosen, losses = Tally(errors, probes, bands=6, size=2).held_out(Monitor())
    for group in range(groups):
        others = np.arange(groups) % HELD_OUT_PARTS != group % HELD_OUT_PARTS
        rates = [
            sum(
                Fraction(int(errors[fold, others, n].sum()), int(probes[fold, others].sum()))
                for fold in (0, 1)
            )
            for n in range(15)
        ]
        winner = rates.index(min(rates))
        assert chosen[group % HELD_OUT_PARTS] == winner
        assert losses[group] == (errors[:, group, winner] / probes.sum(axis=1)).mean()


def test_wins_are_shared_between_ties_far_apart_in_a_long_search():
    errors = np.ones((2, 6, 9880), np.uint16)
    errors[:, :, [1, 9879]] = 0
    wins = Tally(errors, np.full((2, 6), 5), bands=40, size=3).band_wins(Monitor())
    assert {band: share for band, share in enumerate(wins) if share} == dict.fromkeys(
        [0, 1, 3, 37, 38, 39], 0.5
    )
