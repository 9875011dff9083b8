import threading
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from palmlab.core.errors import Cancelled, InputError
from palmlab.core.monitor import Monitor
from palmlab.recognition import fusion
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.protocol import folds
from tests.bands.brute_force import band_table
from tests.recognition.textures import grid, placed

SAMPLES = grid(5)
FOLD = folds(SAMPLES)[0]
ROIS = np.array([placed(palm, index) for index, palm in enumerate(SAMPLES.palm)])


def by_the_equations(rois, cu):
    """The paper's equations 1-3 and 6, word for word in float64."""
    centred = rois[FOLD.gallery].astype(float) - rois[FOLD.gallery].astype(float).mean(axis=0)

    def leading(covariance):
        vectors, values, _ = np.linalg.svd(covariance)
        return vectors[:, : np.argmax(values.cumsum() / values.sum() >= cu) + 1]

    v1, v2 = leading(sum(x.T @ x for x in centred)), leading(sum(x @ x.T for x in centred))
    projected = (v2.T @ rois @ v1).reshape(len(rois), -1)
    within = pdist(projected[FOLD.gallery])
    return (cdist(projected[FOLD.probes], projected[FOLD.gallery]) - within.mean()) / within.std()


@pytest.mark.parametrize("gain", [1, 255, 65535])
def test_a_band_table_follows_the_papers_equations(gain):
    table = band_table(make_matcher("2dpca", 0.9), ROIS * gain, FOLD)
    assert table.dtype == np.float32
    np.testing.assert_allclose(table, by_the_equations(ROIS, 0.9), atol=1e-3)


@pytest.mark.parametrize("cu", [0.5, 0.95, 0.99])
def test_each_cu_follows_the_equations(cu):
    table = band_table(make_matcher("2dpca", cu), ROIS, FOLD)
    np.testing.assert_allclose(table, by_the_equations(ROIS, cu), atol=1e-3)


def test_fusion_sums_the_bands_whatever_the_size_of_its_blocks(monkeypatch):
    monkeypatch.setattr(fusion, "_PAIRS_AT_ONCE", 70)
    bands = [ROIS, 100 * ROIS**2]
    table = fusion.fused_table(make_matcher("2dpca"), bands.__getitem__, 2, FOLD, Monitor())
    np.testing.assert_allclose(table, sum(by_the_equations(band, 0.95) for band in bands), atol=2e-3)


@pytest.mark.parametrize("within", [np.array([[0, 7], [7, 0.0]]), 0.3 - 0.3 * np.eye(5, dtype=np.float32)])
def test_two_samples_or_no_spread_leave_distances_alone(within):
    model = SimpleNamespace(distances=lambda rows, _: rows)
    assert fusion.gallery_scale(model, within, Monitor()) == fusion.Scale(0, 1)


@pytest.mark.parametrize("name", ["2dpca", "code"])
def test_a_black_band_gives_a_level_table(name):
    table = band_table(make_matcher(name), np.zeros_like(ROIS), FOLD)
    assert np.ptp(table) == 0
    assert not table.argmin(axis=1).any()


@pytest.mark.parametrize(("name", "cu"), [("2dpca", 0), ("2dpca", 95), ("2dpca", np.nan), ("sift", 0.9)])
def test_a_wrong_choice_of_matcher_is_refused(name, cu):
    with pytest.raises(InputError):
        make_matcher(name, cu)


def test_matching_can_be_cancelled():
    cancel = threading.Event()
    monitor = Monitor(lambda *_: cancel.set(), cancel)
    with pytest.raises(Cancelled):
        fusion.fused_table(make_matcher("2dpca"), lambda _: ROIS, 1, FOLD, monitor)
