import numpy as np
import pytest

from palmlab.recognition.bands.recommendation import Contender, recommend
from palmlab.recognition.bands.result import Best


def contender(size, errors, cu=0.95, flattery=0.0):
    """`errors` are the held-out ones of each group, among 1,000 probes in all."""
    losses, bands_nm = np.array(errors) / 1000, (700.0, 800.0, 900.0)[:size]
    held_out = 1 - losses.sum()
    return Contender(
        Best(cu, bands_nm, held_out + flattery, 9, 1, (), held_out, (), None), np.zeros(1), losses, 1000
    )


def advice(*contenders):
    return recommend(contenders, lambda chosen: pytest.fail("Margins are only for the ceiling."))


def test_a_gain_that_everyone_shares_is_worth_a_band():
    found = advice(
        contender(1, [10, 20, 30, 40]), contender(2, [7, 16, 27, 36]), contender(3, [7, 17, 27, 36])
    )
    assert found.size == 2
    assert "gains 1.40 ± 1.19 points" in found.reason  # t(3) = 3.18, times the root of 14 errors.
    assert "up to 3, bring no gain" in found.reason


def test_the_same_gain_from_one_group_is_not():
    found = advice(contender(1, [10, 20, 30, 40]), contender(2, [10, 20, 30, 26]))
    assert found.size == 1
    assert "cannot tell from chance" in found.reason
    assert "more people" in found.reason


def test_two_people_who_happen_to_gain_alike_prove_nothing():
    assert advice(contender(1, [9, 9]), contender(2, [8, 8])).size == 1


def test_cu_and_size_are_judged_on_held_out_people():
    found = advice(
        contender(1, [20, 20, 20], cu=0.85),
        contender(2, [20, 20, 20], cu=0.85, flattery=0.05),
        contender(1, [15, 15, 15]),
        contender(2, [15, 15, 15], flattery=0.02),
    )
    assert (found.cu, found.size) == (0.95, 1)
