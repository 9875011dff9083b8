import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from palmlab.core.errors import Cancelled, InputError, StorageError
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands import experiment, scratch, stages
from palmlab.recognition.bands.study import study_bands
from palmlab.recognition.evaluation import evaluate
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.protocol import folds
from tests.bands.brute_force import all_combinations, band_table, wrong_probes
from tests.bands.planted import planted, run
from tests.recognition.textures import grid, view


def found(study):
    return {key: value for key, value in study.summary().items() if key != "search_s"}


def evaluated(rois, samples, study, choice):
    bands = [study.wavelengths_nm.index(nm) for nm in choice.bands_nm]
    matcher = make_matcher(study.matcher, choice.cu or 0.95)
    return evaluate(lambda band: rois[:, bands[band]], len(bands), samples, matcher, Monitor()).overall.rank1


def test_planted_bands_are_found_and_recommended(tmp_path):
    study = run(*planted([0, 0.6, 0, 0, 0, 0, 0, 0.6, 0]), tmp_path)
    assert [(best.cu, best.size) for best in study.best] == [
        (cu, size) for cu in (0.85, 0.9, 0.95) for size in (1, 2, 3)
    ]
    for pair in study.best[1::3]:
        assert pair.bands_nm == (650, 950)
        assert pair.held_out_bands_nm == ((650, 950),) * 5
        assert pair.band_wins == (0, 1, 0, 0, 0, 0, 0, 1, 0)
    for curve in study.curves:
        assert (curve.best_visible.bands_nm, curve.best_near_infrared.bands_nm) == ((650,), (950,))
    assert study.recommendation.bands_nm == (650, 950)
    assert "fewer bands are measurably worse" in study.recommendation.reason
    assert not study.recommendation.at_ceiling


def test_the_ranking_is_that_of_brute_force_with_unequal_folds(tmp_path):
    rois, samples = planted([0.5, 0.4, 0.5, 0.3, 0.5], palms=20)
    kept = (np.random.default_rng(1).random(len(samples)) < 0.9) & (
        (samples.palm > 2) | (samples.session == 1)
    )
    rois, samples = rois[kept], samples.select(kept)
    study = run(rois, samples, tmp_path, cu=[0.95, 0.8], max_bands=9)
    assert len(set(study.probes)) == 2
    for curve in study.curves:
        accuracy = dict.fromkeys(all_combinations(5, 5), 0)
        for fold in folds(samples):
            tables = [band_table(make_matcher("2dpca", curve.cu), rois[:, band], fold) for band in range(5)]
            for chosen in accuracy:
                wrong = wrong_probes(tables, chosen, samples.palm[fold.probes], samples.palm[fold.gallery])
                accuracy[chosen] += (1 - wrong.mean()) / 2
        for best in (best for best in study.best if best.cu == curve.cu):
            ranked = sorted(
                (-round(a, 12), chosen) for chosen, a in accuracy.items() if len(chosen) == best.size
            )
            assert [(-round(choice.rank1, 12), choice.bands_nm) for choice in (best, *best.runners_up)] == [
                (loss, tuple(600 + 50 * band for band in chosen)) for loss, chosen in ranked
            ]
            assert best.rank1 == evaluated(rois, samples, study, best)
        expected = [[accuracy[tuple(sorted({row, column}))] for column in range(5)] for row in range(5)]
        np.testing.assert_allclose(curve.pair_rank1, expected)


@pytest.mark.parametrize("all_aligned_up_to", [0, 200])
def test_code_searches_on_its_first_stage_and_scores_winners_in_full(
    tmp_path, monkeypatch, all_aligned_up_to
):
    monkeypatch.setattr(stages, "_ALL_ALIGNED_UP_TO", all_aligned_up_to)
    samples = grid(6, samples=4)
    # Turned by 17 degrees, the second session is beyond the first stage, and within the whole matcher.
    labels = zip(samples.palm, samples.session, strict=True)
    rois = np.array(
        [[view(palm, n, turn_deg=17 * (session - 1))] for n, (palm, session) in enumerate(labels)]
    )
    rois[3] = view(5, 99)  # A stray, which no stage can put right.
    study = run(rois, samples, tmp_path, matcher="code")
    (best,) = study.best
    assert best.first_stage_rank1 < best.rank1 == evaluated(rois, samples, study, best) < 1
    assert study.recommendation.rank1 == best.rank1
    assert (study.summary()["first_stage"], study.skimmed) == (True, False)


def test_skimming_the_strangers_finds_the_same_band(tmp_path, monkeypatch):
    rois, samples = planted([0.1, 0.45, 0.25], palms=8, side=128)
    exact = run(rois, samples, tmp_path, matcher="code", max_bands=1)
    monkeypatch.setattr(experiment, "_SKIMMED_FROM", 0)
    skimmed = run(rois, samples, tmp_path, matcher="code", max_bands=1)
    assert skimmed.skimmed
    assert (skimmed.best[0].bands_nm, skimmed.best[0].rank1) == (exact.best[0].bands_nm, exact.best[0].rank1)
    assert np.ptp(exact.curves[0].band_rank1) > 0.3
    np.testing.assert_allclose(skimmed.curves[0].band_rank1, exact.curves[0].band_rank1, atol=0.15)


def test_a_matcher_that_gets_many_probes_wrong_is_called_too_poor(tmp_path):
    poor, good = (run(*planted([strength], palms=10), tmp_path).recommendation for strength in (0.3, 2))
    assert (poor.too_poor, good.too_poor) == (True, False)
    assert poor.reason.startswith("This matcher is too poor")


def test_held_out_accuracy_is_not_flattered_by_the_search(tmp_path):
    best = run(*planted([0] * 24, palms=20), tmp_path, cu=[0.95]).best[2]
    assert best.rank1 > 0.09  # Chance is 0.05, and the bands hold nothing but noise.
    assert best.held_out_rank1 < 0.07


def test_at_the_ceiling_the_widest_margin_is_recommended(tmp_path):
    study = run(*planted([0, 2, 5, 3]), tmp_path, cu=[0.95])
    assert (study.best[0].bands_nm, study.best[0].tied) == ((650,), 3)
    assert study.best[0].band_wins == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3])
    assert [margin.bands_nm for margin in study.recommendation.margins] == [(700,), (750,), (650,)]
    assert study.recommendation.bands_nm == (700,)
    assert "ceiling" in study.recommendation.reason


def test_pairs_at_the_ceiling_are_separated_by_their_fused_margin(tmp_path):
    rois, samples = planted([2, 2, 6])
    # Alone, each band confuses some palms; the first tells apart those that the other two cannot.
    for band, twin in enumerate([samples.palm % 20, samples.palm // 2, samples.palm // 2]):
        means = rois[:, band].reshape(40, 8, 8, 8).mean(axis=1)
        rois[:, band] += means[twin] - means[samples.palm]
    advice = run(rois, samples, tmp_path, cu=[0.95]).recommendation
    assert advice.at_ceiling
    assert {margin.bands_nm for margin in advice.margins} == {(600, 650), (600, 700)}
    assert advice.margins[0].margin > advice.margins[1].margin > 0
    assert advice.bands_nm == advice.margins[0].bands_nm


def test_the_correlation_map_is_pearsons_without_blank_rois(tmp_path):
    rois, samples = planted([1, 1, 1], palms=3)
    rois[:, 1] += 2 * rois[:, 0]
    expected = np.array([np.corrcoef(cube.reshape(3, -1)) for cube in rois])
    rois[0, 2] = 0.3
    expected[0, 2, :] = expected[0, :, 2] = np.nan
    np.testing.assert_allclose(
        run(rois, samples, tmp_path).correlation, np.nanmean(expected, axis=0), atol=1e-5
    )


@pytest.mark.parametrize("strengths", [[1], [1, 0]])
@pytest.mark.parametrize("blank", [False, True])
def test_one_person_gives_a_summary_with_no_held_out_figures(tmp_path, strengths, blank):
    rois, samples = planted(strengths, palms=2)
    summary = json.loads(json.dumps(run(rois * (not blank), samples, tmp_path).summary(), allow_nan=False))
    assert len(summary["best"]) == 3 * len(strengths)
    assert summary["best"][0]["rank1"] == (0.5 if blank else 1)
    assert summary["best"][0]["held_out_rank1"] is None
    assert "one person" in summary["recommendation"]["reason"]


def test_a_single_session_is_one_fold(tmp_path):
    rois, samples = planted([0, 1], palms=10)
    first = samples.session == 1
    study = run(rois[first], samples.select(first), tmp_path, cu=[0.95])
    assert (study.probes, study.best[0].bands_nm) == ((10,), (650,))


def test_slabs_and_mapped_files_change_nothing(tmp_path, monkeypatch):
    rois, samples = planted([0.5, 0.4, 0.6], palms=12)
    expected = found(run(rois, samples, tmp_path))
    monkeypatch.setattr(experiment, "_SLAB_BYTES", 10_000)
    monkeypatch.setattr(scratch, "_HELD_BYTES", 0)
    assert found(run(rois, samples, tmp_path)) == expected
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10**6))
    with pytest.raises(StorageError, match="Free some space"):
        run(rois, samples, tmp_path)


@pytest.mark.parametrize("stage", ["Encoding bands", "Correlating bands", "Searching combinations"])
def test_each_stage_can_be_cancelled(tmp_path, stage):
    monitor = Monitor()
    monitor = replace(monitor, on_progress=lambda now, done, total: now == stage and monitor.cancel.set())
    with pytest.raises(Cancelled):
        run(*planted([1, 1], palms=4), tmp_path, monitor=monitor)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_bands": 6, "cu": [0.95]}, "Search up to 5 bands"),
        ({"max_bands": 10**9}, "Search up to 5 bands"),
        ({"max_bands": 0}, "1 or more"),
        ({"cu": []}, "values of Cu"),
        ({"cu": [0.9, 95]}, "cannot be 95"),
        ({"cu": [float("nan")]}, "cannot be nan"),
    ],
)
def test_bad_requests_are_refused_before_any_roi_is_read(tmp_path, options, message):
    _, samples = planted([0])
    nm, options = np.arange(420, 1101, 10), options | {"matcher": make_matcher("2dpca")}
    with pytest.raises(InputError, match=message):
        study_bands(None, nm, samples, cube_rois=None, scratch=tmp_path, monitor=Monitor(), **options)


def test_rois_that_are_not_numbers_are_refused(tmp_path):
    rois, samples = planted([1, 1], palms=4)
    rois[3, 1, 0, 0] = np.nan
    with pytest.raises(InputError, match="not numbers"):
        run(rois, samples, tmp_path)
