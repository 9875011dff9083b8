"""Light sources: their images, the search among them, and what a designer is told."""

import numpy as np
import pytest

from palmlab.analysis.device import Lighting
from palmlab.core.errors import InputError
from palmlab.recognition.bands import sources
from palmlab.recognition.bands.candidates import Candidates
from palmlab.recognition.bands.design import check_fakes
from palmlab.recognition.bands.sources import LitRois, Source
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.protocol import folds
from palmlab.reports.band_report import write_band_report
from palmlab.reports.page import Provenance
from tests.bands.brute_force import all_combinations, band_table, wrong_probes
from tests.bands.planted import planted, run

NM = np.arange(600.0, 891, 10)
# Made-up parts. Identity is planted under the first two, and more weakly under the next two.
PARTS = """part,wavelength_nm,fwhm_nm,power,price
red,650,10,,4
$far <red>$,830,,0,5
$far <red>$,840,,1,
$far <red>$,850,,0,
cheap A,700,10,,0.1
cheap B,780,10,,0.2
useless,740,10,,0.05
wide red,650,45,,1
"""


def searched(rois, samples, folder, only_nm=None, max_bands=2, **options):
    for name in {"parts", "camera"} & set(options):
        (folder / f"{name}.csv").write_text(options[name], "utf-8")
        options[name] = folder / f"{name}.csv"
    device = Lighting(**options).device(NM.tolist(), only_nm)
    return run(rois, samples, folder, wavelengths_nm=NM, cu=[0.95], max_bands=max_bands, device=device)


def with_identity(**strengths):
    return planted([strengths.get(f"at{nm:g}", 0) for nm in NM], palms=30)


@pytest.fixture(scope="module")
def palms():
    return with_identity(at650=0.75, at840=0.75, at700=0.55, at780=0.55)


@pytest.mark.parametrize("held_bytes", [10**9, 200_000])
def test_winners_of_a_given_width_are_those_of_brute_force(tmp_path, monkeypatch, held_bytes):
    monkeypatch.setattr(sources, "_HELD_BYTES", held_bytes)
    rois, samples = planted(np.random.default_rng(3).uniform(0.1, 0.7, len(NM)), palms=20)
    centres_nm = NM[::3].tolist()
    study = searched(rois, samples, tmp_path, centres_nm, 3, fwhm_nm=35)
    weights = np.exp(-0.5 * ((NM - np.array(centres_nm)[:, None]) / (35 / 2.354820045)) ** 2)
    broad = np.einsum("lb,sbrc->lsrc", weights / weights.sum(axis=1, keepdims=True), rois).astype(np.float32)
    accuracy = dict.fromkeys(all_combinations(len(centres_nm), 3), 0)
    for fold in folds(samples):
        tables = [band_table(make_matcher("2dpca"), images, fold) for images in broad]
        for chosen in accuracy:
            wrong = wrong_probes(tables, chosen, samples.palm[fold.probes], samples.palm[fold.gallery])
            accuracy[chosen] += (1 - wrong.mean()) / 2
    for best in study.best:
        loss, chosen = min(
            (-round(a, 12), chosen) for chosen, a in accuracy.items() if len(chosen) == best.size
        )
        assert (best.bands_nm, round(best.rank1, 12)) == (tuple(centres_nm[k] for k in chosen), -loss)


def test_a_planted_pair_of_parts_is_found_under_a_budget_too(palms, tmp_path):
    study = searched(*palms, tmp_path, parts=PARTS)
    assert (study.best[1].parts, study.best[1].price) == (("red", "$far <red>$"), 9)
    assert study.recommendation.parts == study.design.sets[1].parts == study.best[1].parts
    prices, rank1 = np.transpose([(one.price, one.rank1) for one in study.design.by_budget])
    assert (np.diff(prices) > 0).all()
    assert (np.diff(rank1) > 0).all()
    assert (prices[0], prices[-1]) == (0.05, 9)

    thrifty = searched(*palms, tmp_path, parts=PARTS, budget=0.3, max_bands=3)  # 0.1 + 0.2 > 0.3 in binary.
    assert [best.size for best in thrifty.best] == [1, 2]
    assert thrifty.best[1].parts == thrifty.recommendation.parts == ("cheap A", "cheap B")
    assert thrifty.best[1].held_out_rank1 == pytest.approx(thrifty.best[1].rank1)
    assert ("cheap A", "cheap B") in [one.parts for one in study.design.by_budget]

    page = write_band_report(study, tmp_path / "report", Provenance("x", True, {}, 15, 30, [])).read_text(
        "utf-8"
    )
    assert "red + $far &lt;red&gt;$" in page
    assert "Paper&#39;s bands" not in page.replace("'", "&#39;")
    assert "red + $far <red>$" in (tmp_path / "report" / "budgets.csv").read_text("utf-8")


def test_a_camera_that_is_weak_at_a_part_takes_it_out_of_the_running(palms, tmp_path):
    camera = "wavelength_nm,response\n590,80\n800,80\n820,0.1\n900,0.1\n"
    assert searched(*palms, tmp_path, parts=PARTS, camera=camera).best[1].parts == ("red", "$far <red>$")
    noisy = searched(*palms, tmp_path, parts=PARTS, camera=camera, snr=100)
    assert noisy.best[1].parts in [("red", "cheap A"), ("red", "cheap B")]


def test_the_noise_is_as_stated_and_is_each_samples_own():
    flat = np.full((50, 128, 128), 200, np.float32)
    source = Source.of("x", np.array([600.0]), np.ones(1)).seen_by(lambda nm: np.full(len(nm), 0.25), 40)
    lit = LitRois(lambda _: flat, NM, [source])
    assert lit(0).std() == pytest.approx(200 / (40 * 0.5), rel=0.01)
    assert np.abs(np.corrcoef(lit(0).reshape(50, -1)) - np.eye(50)).max() < 0.06
    np.testing.assert_array_equal(lit(0), lit(0))


def test_a_narrow_feature_is_lost_to_tolerance_and_a_broad_one_is_not(tmp_path):
    narrow, samples = with_identity(at700=1.5)
    broad = narrow[:, [10] * len(NM)]
    losses = [
        searched(rois, samples, tmp_path, [700], fwhm_nm=5, tolerance_nm=10)
        .design.sets[0]
        .tolerance_rank1_loss
        for rois in (narrow, broad)
    ]
    assert losses[0] > 0.8
    assert losses[1] == 0


def test_at_the_ceiling_money_buys_margin(tmp_path):
    study = searched(*with_identity(at650=9, at700=3, at780=2), tmp_path, parts=PARTS, max_bands=1)
    assert study.best[0].parts == ("cheap A",)
    assert study.design.sets[0].parts == study.recommendation.parts == ("red",)
    buys = [one for one in study.design.by_budget if one.rank1 == 1]
    assert (buys[0].parts, buys[-1].parts) == (("cheap A",), ("red",))


@pytest.mark.parametrize(
    ("centres_nm", "fwhm_nm", "refuses", "add"),
    [
        ((880, 970, 1040), 25, True, ()),
        ((880, 970, 1040), 160, False, ()),
        ((660, 850), 25, False, ("970", "1040")),
    ],
)
def test_a_set_refuses_fakes_only_if_it_shows_the_dip_of_water(centres_nm, fwhm_nm, refuses, add):
    nm = np.array([660, 850, 880, 970, 1040])
    leds = {c: Source.gaussian(str(c), c, fwhm_nm, np.arange(420.0, 1101)) for c in nm.tolist()}
    found = check_fakes([leds[centre] for centre in centres_nm], Candidates(nm, list(leds.values())))
    assert (found.refuses, found.add) == (refuses, add)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fwhm_nm": 0}, "above 0"),
        ({"fwhm_nm": float("nan")}, "above 0"),
        ({"snr": 50}, "either a width or a table"),
        ({"fwhm_nm": 20, "budget": 5}, "needs prices"),
        ({"parts": PARTS, "budget": 0.01}, "cheapest part costs 0.05"),
        ({"parts": PARTS + "uv,365,10,,1"}, "100% of the light of uv"),
        ({"parts": PARTS + "new,700,10,,"}, "line 10: new has no price"),
        ({"parts": PARTS + "new,0.85,0.03,,1"}, "nanometres"),
        ({"parts": PARTS + "new,700,,1,1"}, "one row with fwhm_nm"),
        ({"parts": PARTS + "$far <red>$,840,,1,"}, "listed twice"),
        ({"parts": PARTS + "$far <red>$,860,,1,6"}, "one price"),
        ({"parts": PARTS, "camera": "wavelength_nm,response\n400,1\n800,1"}, "no response to"),
    ],
)
def test_what_cannot_be_searched_is_refused_with_its_cause(palms, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        searched(*palms, tmp_path, **options)
