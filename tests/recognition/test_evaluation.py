import json
from dataclasses import replace

import numpy as np
import pytest

from palmlab.core.errors import InputError, StorageError
from palmlab.core.monitor import Monitor
from palmlab.recognition.evaluation import evaluate
from palmlab.recognition.matchers.orientation.decisions import Gallery
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.reports.evaluation_plots import plot_evaluation
from tests.recognition.textures import grid, placed


def evaluated(samples, shown=None, matcher="code"):
    """`shown` says which palm each sample really shows."""
    rois = np.array([placed(palm, n) for n, palm in enumerate(samples.palm if shown is None else shown)])
    return evaluate(lambda _: rois, 1, samples, make_matcher(matcher), Monitor())


@pytest.fixture(scope="module")
def flawless():
    return evaluated(grid(6))


def test_a_flawless_study_still_has_room_for_doubt(flawless):
    summary = json.loads(json.dumps(flawless.summary(), allow_nan=False))
    assert (summary["rank1"], summary["eer"], summary["probes"]) == (1, 0, 30)
    assert (summary["palms"], summary["people"], summary["cross_session"]["probes"]) == (6, 3, 24)
    assert summary["rank1_interval"] == pytest.approx([0.025 ** (1 / 30), 1])
    assert [entry["fnmr"] for entry in summary["fnmr_at_fmr"]] == [0, None, None, None, None]


def test_two_palms_swapped_in_the_second_session_fail_only_across_sessions():
    samples = grid(8)
    shown = np.where((samples.palm < 2) & (samples.session == 2), 1 - samples.palm, samples.palm)
    by_person, by_sample = (
        evaluated(replace(samples, person=person), shown) for person in (samples.person, np.arange(64))
    )
    assert by_person.overall.rank1 == pytest.approx(32 / 40)
    assert by_person.cross_session.rank1 == pytest.approx(6 / 8)
    assert by_person.overall.cmc[7] == 1
    assert by_person.overall.eer_interval[0] < by_person.overall.eer < by_person.overall.eer_interval[1]
    # All the errors are one person's, which resampling single probes would not notice.
    assert np.ptp(by_person.overall.rank1_interval) > 2 * np.ptp(by_sample.overall.rank1_interval)


@pytest.mark.parametrize("matcher", ["2dpca", "code"])
def test_one_session_gives_one_fold_and_no_cross_session_figures(matcher):
    summary = evaluated(grid(2, (5,)), matcher=matcher).summary()
    json.dumps(summary, allow_nan=False)
    assert (summary["gallery_sessions"], summary["cross_session"], summary["probes"]) == ([5], None, 2)


def test_samples_that_sit_out_a_fold_are_counted():
    samples = grid(3)
    result = evaluated(samples.select((samples.palm != 2) | (samples.session == 1)))
    assert (result.not_enrolled, result.overall.probes) == (4, 10.5)


def test_the_orientation_code_is_evaluated_on_the_distances_that_identification_decides_on():
    samples, tables = grid(4, (1,)), []
    rois = np.array([placed(palm, n) for n, palm in enumerate(samples.palm)])
    evaluate(
        lambda _: rois, 1, samples, make_matcher("code"), Monitor(), on_fold=lambda *seen: tables.append(seen)
    )
    ((fold, table, _),) = tables
    gallery = Gallery.of(rois[fold.gallery, None], samples.palm[fold.gallery])
    for probe, row in zip(fold.probes, table, strict=True):
        assert gallery.decide(row) == gallery.identify(rois[probe, None])


def test_no_bands_is_refused():
    with pytest.raises(InputError, match="no band"):
        evaluate(lambda _: None, 0, grid(2), make_matcher("2dpca"), Monitor())


@pytest.mark.parametrize("simulated", [True, False])
def test_plots_say_when_the_palms_are_simulated(flawless, tmp_path, simulated):
    paths = plot_evaluation(flawless, "code", tmp_path / "new", simulated)
    assert [path.name for path in paths] == ["det.png", "det.svg", "cmc.png", "cmc.svg"]
    assert [b"SIMULATED" in path.read_bytes() for path in paths[1::2]] == [simulated] * 2


def test_plots_into_a_file_give_a_plain_error(flawless, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(StorageError, match=r"taken.*another name"):
        plot_evaluation(flawless, "code", tmp_path / "taken", simulated=True)
