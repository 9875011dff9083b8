import threading
from pathlib import Path

import numpy as np
import pytest

from palmlab.api import Study
from palmlab.core.errors import InputError
from palmlab.recognition.matchers.checked import MatcherError
from palmlab.recognition.matchers.pca2d import Pca2d
from palmlab.recognition.matchers.registry import make_matcher, matcher_names
from tests.bands.planted import planted, run
from tests.support import ok, refused


class Centred:
    """Fits itself, in scikit-learn's manner."""

    name = "centred"

    def fit(self, gallery_rois):
        self.mean = gallery_rois.mean(axis=0)
        return self

    def encode(self, rois):
        return np.sign(rois - self.mean).reshape(len(rois), -1)[:, ::3]

    def distances(self, probes, gallery):
        return -probes @ gallery.T


def variant(**members):
    return type("Variant", (Centred,), members)()


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(*entries):
        info = tmp_path / "site" / "lab-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
        (info / "entry_points.txt").write_text("\n".join(["[palmlab.matchers]", *entries]))
        monkeypatch.syspath_prepend(info.parent)

    return install


def test_a_plug_in_is_searched_once_under_its_own_name_beside_a_broken_one(install, roi_study, tmp_path):
    install(f"centred = {__name__}:Centred", "broken = no_such_module:Matcher")
    assert {"2dpca", "broken", "centred", "code"} <= set(matcher_names())
    assert "'broken' could not be loaded" in refused("evaluate", roi_study.folder, "--matcher", "broken")
    found = ok(
        "bands", roi_study.folder, "--matcher", "centred", "--max-bands", 1, "--report", tmp_path / "out"
    )
    assert (found["matcher"], [best["cu"] for best in found["best"]]) == ("centred", [None])
    for path in (Path(found["report"]), tmp_path / "out" / "accuracy.svg"):
        text = path.read_text(encoding="utf-8")
        assert "centred" in text
        assert "orientation code" not in text


def test_a_plug_in_cannot_quietly_take_another_matchers_name(install):
    install(f"code = {__name__}:Centred")
    with pytest.raises(InputError, match="Several matchers are called 'code'"):
        make_matcher("code")


def test_an_object_from_a_script_is_evaluated_on_all_bands_and_searched(roi_study):
    study, matcher = Study(roi_study.folder), variant(name="mine")
    summary = study.evaluate(matcher, cu=0.5).summary
    assert (summary["matcher"], summary["cu"], len(summary["bands_nm"])) == ("mine", None, 4)
    assert study.bands(4, matcher=matcher).study.best[-1].rank1 == summary["rank1"]


def test_cu_is_found_by_protocol_and_defaults_to_the_matchers_own(tmp_path):
    matcher = variant(cu=0.6, fit_each=lambda _, rois, cus: Pca2d().fit_each(rois, cus))
    assert (make_matcher(matcher).cu, make_matcher(matcher, 0.9).cu) == (0.6, 0.9)
    data = planted([0.5, 0.4], palms=6)
    assert run(*data, tmp_path, matcher=matcher).best == run(*data, tmp_path).best


def test_a_matcher_that_fits_itself_keeps_each_bands_fit(tmp_path):
    rois, samples = planted([3, 3, 3], palms=6)
    rois += np.float32([0, 100, 200])[:, None, None]
    assert run(rois, samples, tmp_path, matcher=Centred()).curves[0].band_rank1.min() > 0.9


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"fit": lambda *_: 1 / 0}, "failed in fit .ZeroDivisionError"),
        ({"fit": lambda *_: None}, "failed in encode"),
        ({"fit": lambda self, _: setattr(self, "lock", threading.Lock()) or self}, "could not be copied"),
        ({"encode": lambda _, rois: np.subtract(rois, 1, out=rois)}, "read-only"),
        ({"encode": lambda _, rois: rois[0]}, "templates of shape"),
        ({"encode": lambda _, rois: np.ones((len(rois), len(rois)))}, "varies between calls"),
        ({"distances": lambda _, probes, gallery: gallery @ probes.T}, "distances of shape"),
        ({"distances": lambda _, probes, gallery: probes @ gallery.T * np.nan}, "NaN"),
    ],
)
def test_a_faulty_matcher_is_named(tmp_path, members, fault):
    with pytest.raises(MatcherError, match=f"'centred'.*{fault}"):
        run(*planted([1], palms=4), tmp_path, matcher=variant(**members))


@pytest.mark.parametrize("thing", [Centred, object(), variant(name=None)])
def test_what_is_no_matcher_is_refused(thing):
    with pytest.raises(MatcherError, match="not an object with"):
        make_matcher(thing)


def test_adopting_from_a_band_study_leaves_the_check_for_fakes_off(roi_study):
    ok("adopt", roi_study.folder, "700", "--no-check-fakes")
    found = ok("bands", roi_study.folder, "--only", "560,960", "--cu", "0.9", "--adopt")
    settings = roi_study.registry.settings()
    assert list(settings.adopted_bands_nm) == found["adoption"]["bands_nm"]
    assert not settings.check_fakes
