"""What a researcher asks of `evaluate` and `bands`, beyond the paper's table."""

import csv
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from pyeer.eer_stats import calculate_roc, get_eer_values

from palmlab.api import PalmlabError, Study
from palmlab.study.folder import StudyFolder
from tests.recognition.textures import placed
from tests.studies.textured import honest, import_images
from tests.support import copy_of, ok, palmlab, refused


def swapped(folder):
    """Ten people. One probe shows another enrolled palm, and one a palm that is not enrolled."""
    images = honest(people=10) | {("P1", "left", 3, 1): placed(8, 60), ("P2", "right", 3, 1): placed(99, 0)}
    (files := folder.with_suffix(".files")).mkdir(exist_ok=True)
    import_images(StudyFolder.create(folder), files, images, {550: lambda same: same, 850: np.transpose})


@pytest.fixture
def folder(tmp_path_factory, tmp_path):
    return copy_of(swapped, tmp_path_factory, tmp_path / "study").folder


class Brightness:
    """So coarse that many distances tie."""

    name = "brightness"

    def fit(self, gallery_rois):
        return self

    def encode(self, rois):
        return np.round(rois[:, 32:96, 32:96].mean(axis=(1, 2)) * 10)

    def distances(self, probes, gallery):
        return np.abs(probes[:, None] - gallery)


@pytest.mark.parametrize(
    ("matcher", "protocol"),
    [("code", {}), ("2dpca", {"all_against_all": True}), (Brightness(), {"gallery_samples": 1})],
)
def test_the_exported_scores_give_our_figures_again(folder, tmp_path, matcher, protocol):
    result = Study(folder).evaluate(matcher, bands_nm=[550], scores=tmp_path / "scores.csv", **protocol)
    searches = defaultdict(lambda: defaultdict(list))
    with (tmp_path / "scores.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            same = (row["probe_subject"], row["probe_hand"]) == (row["gallery_subject"], row["gallery_hand"])
            probe = tuple(row[f"probe_{part}"] for part in ("subject", "hand", "session", "sample"))
            searches[row["fold"]][probe].append((np.float32(row["distance"]), same))
    rank1, eer, step = [], [], 0
    for probes, arrays in zip(searches.values(), result.scores, strict=True):
        rank1.append(np.mean([min(rows, key=lambda row: row[0])[1] for rows in probes.values()]))
        genuine, impostor = (
            [d for rows in probes.values() for d, same in rows if same == kind] for kind in (1, 0)
        )
        assert (sorted(genuine), sorted(impostor)) == (sorted(arrays.genuine), sorted(arrays.impostor))
        assert np.nansum(arrays.distances[arrays.same_palm]) == pytest.approx(sum(genuine), rel=1e-4)
        _, low, high, theirs = get_eer_values(*calculate_roc(genuine, impostor, ds_scores=True)[1:])
        eer.append(theirs)
        step = max(step, abs(high - low))  # pyeer takes a corner, and we the crossing.
    assert np.mean(rank1) == pytest.approx(result.summary["rank1"], abs=1e-12)
    assert np.mean(eer) == pytest.approx(result.summary["eer"], abs=step / 2 + 1e-9)


def test_the_gallery_may_have_any_size_or_every_sample(folder):
    one, every = (
        ok("evaluate", folder, *options) for options in (["--gallery-samples", 1], ["--all-against-all"])
    )
    assert (one["probes"], one["rank1"]) == (62, pytest.approx(60 / 62))
    assert (every["probes"], every["cross_session"]) == (82, None)
    assert [(group["session"], group["wrong"]) for group in every["by_session"]][-1] == (3, 2)
    assert {group["hand"]: group["wrong"] for group in one["by_hand"]} == {"left": 2, "right": 2}
    assert "enrols every sample" in refused("evaluate", folder, "--all-against-all", "--open-set")


@pytest.mark.parametrize("matcher", ["code", "2dpca"])
def test_probes_may_come_from_another_band_than_the_gallery(folder, matcher):
    same, other = (
        ok("evaluate", folder, "--matcher", matcher, "--bands", 550, "--probe-bands", nm)["rank1"]
        for nm in (550, 850)
    )
    assert other < 0.3 < 0.6 < same
    assert "as many of each" in refused("evaluate", folder, "--probe-bands", 850)


def test_an_open_set_counts_what_identify_answers(folder, tmp_path):
    study = Study(folder)
    result = study.evaluate(open_set=True)
    found = result.summary["open_set"]
    assert found["enrolled_probes"] + found["strangers"] == 2 * (82 - 32)
    assert found["named"] == 2 * 32
    assert {miss.probe.session for miss in result.open_set.misses} == {3}
    assert found["misnamed"] + found["stranger_named"] > 0
    assert found["decisions"]["match"] == found["named"] + found["misnamed"] + found["stranger_named"]
    with pytest.raises(PalmlabError, match="as identification decides"):
        study.evaluate("2dpca", open_set=True)


def test_two_matchers_are_compared_over_people(folder):
    unlike = Study(folder).evaluate("code", against=Brightness()).summary["comparison"]
    assert (unlike["people_better"], unlike["people_worse"], unlike["p_value"]) == (10, 0, 2 / 2**10)
    assert 0 < unlike["rank1_interval"][0] < unlike["rank1_difference"] < unlike["rank1_interval"][1]
    assert unlike["eer_interval"][1] < 0
    alike = ok("evaluate", folder, "--matcher", "2dpca", "--against", "2dpca")["comparison"]
    assert (alike["p_value"], alike["rank1_interval"], "cannot tell" in alike["finding"]) == (1, [0, 0], True)


def test_the_report_shows_each_error_privately_and_a_withdrawal_lists_it(folder, tmp_path):
    result = ok("evaluate", folder, "--report", tmp_path / "report", "--scores", tmp_path / "scores.csv")
    page = Path(result["report"]).read_text("utf-8")
    wrong = page[page.index('id="wrong"') : page.index('id="refused"')].split("<article")[1:]
    assert len(wrong) == 4  # Both strays, in both folds.
    names = [re.findall(r"<b>(\w+)</b> (P\d/\w+?)_", case) for case in wrong]
    assert names[0] == [("Probe", "P1/left"), ("Own", "P1/left"), ("Rival", "P4/left")]
    assert all(case.count("data:image/jpeg") == 3 for case in wrong)
    assert all((tmp_path / "report" / link).is_file() for link in re.findall('href="([^"#]+)"', page))
    assert result["provenance"]["data_sha256"] in page
    if sys.platform != "win32":
        written = [tmp_path / "scores.csv", tmp_path / "report", *(tmp_path / "report").iterdir()]
        assert {path.stat().st_mode & 0o077 for path in written} == {0}
    assert "exists already" in refused("evaluate", folder, "--scores", tmp_path / "scores.csv")
    listed = str(ok("withdraw", folder, "P7", "--yes")["out_of_reach"])
    assert "scores.csv" in listed
    assert "report" in listed


def test_a_result_records_its_version_settings_and_data(empty, tmp_path):
    twin = StudyFolder.create(tmp_path / "twin")
    folders = [import_images(study, tmp_path, honest(people=1)) for study in (empty, twin)]
    first, second = (ok("evaluate", one, "--gallery-samples", 1)["provenance"] for one in folders)
    assert first == second
    assert (first["settings"]["gallery_samples"], bool(first["version"])) == (1, True)
    assert ok("bands", twin.folder)["provenance"]["data_sha256"] == first["data_sha256"]
    ok("relabel", twin.folder, twin.registry.cubes()[0].cube_id, "--session", 3, "--reason", "Late")
    assert ok("suspects", twin.folder)["provenance"]["data_sha256"] != first["data_sha256"]


def test_broad_sources_are_searched_from_the_command_line(roi_study):
    options = "--fwhm", 60, "--max-bands", 2, "--matcher", "code", "--only", "560,850"
    found = ok("bands", roi_study.folder, *options)
    assert [len(one["bands_nm"]) for one in found["design"]["sets"]] == [1, 2]
    assert found["design"]["sets"][1]["rank1"] == found["best"][1]["rank1"] == 1
    assert (found["first_stage"], found["provenance"]["settings"]["lighting"]["fwhm_nm"]) == (True, 60)
    assert (
        "too far to show"
        in palmlab("bands", roi_study.folder, "--fwhm", 20, "--max-bands", 1, "--cu", 0.9).out
    )


def test_only_bands_that_suit_the_identifying_matcher_are_adopted(empty, tmp_path):
    """At 550 nm the light changes, which defeats (2D)²PCA. At 850 nm only brightness tells palms apart."""
    rng = np.random.default_rng(0)

    def shaded(image):
        return 0.6 * placed(int(rng.integers(100, 10**6)), 0) + 0.2 + 0.3 * (levels[image.tobytes()] - 0.5)

    images = honest(people=2, samples=3)
    palms = sorted({label[:2] for label in images})
    levels = {image.tobytes(): palms.index(label[:2]) / 3 for label, image in images.items()}
    import_images(empty, tmp_path, images, {550: lambda image: image * rng.uniform(0.2, 1.3), 850: shaded})
    found = ok("bands", empty.folder, "--max-bands", 1, "--cu", 0.95, "--adopt")
    assert (found["matcher"], found["recommendation"]["bands_nm"]) == ("2dpca", [850])
    assert (found["adopted_bands_nm"], found["adoption"]["rank1"]) == ([550], 1)
    assert "Nothing was adopted" in refused("bands", empty.folder, "--only", 850, "--adopt")
    assert "cannot be adopted" in refused("bands", empty.folder, "--fwhm", 30, "--adopt")
    assert empty.registry.settings().adopted_bands_nm == (550,)
