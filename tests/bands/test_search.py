from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.combinations import members
from palmlab.recognition.bands.search import Labels, count_errors, size_slices
from palmlab.recognition.bands.selection import Tally
from tests.bands.brute_force import all_combinations, wrong_probes

seeds = st.integers(0, 2**32 - 1)
quick = settings(max_examples=60, deadline=None, derandomize=True)


def realistic(rng, genuine, bands):
    common = rng.normal(size=genuine.shape) - rng.uniform(0, 5, (len(genuine), 1)) * genuine
    return common + rng.uniform(0, 1, (bands, 1, 1)) * rng.normal(size=(bands, *genuine.shape))


def independent(rng, genuine, bands):
    return rng.normal(size=(bands, *genuine.shape)) - genuine


def mostly_tied(rng, genuine, bands):
    return rng.integers(0, 3, (bands, *genuine.shape)) * ~genuine + genuine * rng.integers(
        0, 2, (bands, 1, 1)
    )


def all_equal(rng, genuine, bands):
    return np.full((bands, *genuine.shape), rng.choice([0, 0.1, -3]))


def last_bit_apart(rng, genuine, bands):
    base = rng.normal(size=(bands, len(genuine), 1)).astype(np.float32)
    return base + np.spacing(base) * rng.integers(-1, 4, (bands, *genuine.shape)) * ~genuine


def tied_but_for_rounding(rng, genuine, bands):
    """Tenths, whose sums are equal on paper and differ in float32 with the order of adding."""
    return np.where(genuine, 3, rng.integers(1, 12, (bands, *genuine.shape))) / 10


def swamped(rng, genuine, bands):
    """Large offsets round the other bands' differences away, and may then cancel."""
    return independent(rng, genuine, bands) + rng.choice([0, 0, 1e7, -1e7, 1e8], (bands, 1, 1))


def subnormal(rng, genuine, bands):
    return mostly_tied(rng, genuine, bands) * 1e-45


def searched(tables, labels, largest):
    errors = np.zeros((labels.probe_group.max() + 1, size_slices(len(tables), largest)[-1].stop), np.uint16)
    count_errors(tables, labels, largest, errors, Monitor(), lambda done: None)
    return errors


def assert_exact(make, seed, bands, largest, gallery, probes):
    rng = np.random.default_rng(seed)
    gallery_palm = rng.permutation(np.append([0, 1], rng.integers(0, gallery // 3 + 2, gallery - 2)))
    labels = Labels(rng.choice(gallery_palm, probes), np.arange(probes), gallery_palm)
    tables = make(rng, labels.probe_palm[:, None] == gallery_palm, bands).astype(np.float32)
    expected = [
        wrong_probes(tables, chosen, labels.probe_palm, gallery_palm)
        for chosen in all_combinations(bands, largest)
    ]
    np.testing.assert_array_equal(searched(tables, labels, largest), np.transpose(expected))


@pytest.mark.parametrize(
    "make",
    [
        realistic,
        independent,
        mostly_tied,
        all_equal,
        last_bit_apart,
        tied_but_for_rounding,
        swamped,
        subnormal,
    ],
)
@quick
@given(seed=seeds, bands=st.integers(1, 9), largest=st.integers(1, 9), gallery=st.integers(2, 150))
def test_every_probe_and_combination_is_decided_as_by_brute_force(make, seed, bands, largest, gallery):
    assert_exact(make, seed, bands, min(largest, bands), gallery, probes=6)


@pytest.mark.parametrize("make", [realistic, tied_but_for_rounding])
def test_the_search_is_exact_over_the_papers_69_bands(make):
    assert_exact(make, seed=1, bands=69, largest=3, gallery=90, probes=12)


@pytest.mark.parametrize(("bands", "size"), [(1, 1), (7, 1), (7, 3), (9, 9), (12, 5), (69, 2), (80, 79)])
def test_combinations_are_numbered_in_ascending_order(bands, size):
    expected = [list(chosen) for chosen in combinations(range(bands), size)]
    assert members(np.arange(len(expected)), bands, size).tolist() == expected


def test_folds_of_different_sizes_tie_exactly():
    # 1/10 + 6/30 = 3/10 + 0/30 = 0/10 + 9/30, though not in floating point; and fewest errors is not best.
    errors = np.array([[[1, 3, 0, 4]], [[6, 0, 9, 0]]], np.uint16)
    leaders, tied = Tally(errors, np.array([[10], [30]]), bands=4, size=1).ranking()
    assert leaders.tolist() == [0, 1, 2, 3]
    assert tied.tolist() == [0, 1, 2]
