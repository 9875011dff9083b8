"""The wavelengths are checked against known features."""

import numpy as np
import pytest

from benchmarks.wavelengths import held_out
from palmlab.core.errors import CalibrationError, InputError
from palmlab.recognition.skin_model import skin_prior
from palmlab.recognition.wavelengths import estimate_shift
from palmlab_calibration.axis_scan import check_against
from palmlab_calibration.standards import parse_standard
from palmlab_simulators.scene import Target
from palmlab_simulators.standards import FluorescentLamp, Tile
from tests.calibration.calibrating import calibrate
from tests.cameras.simulated import bench
from tests.scene.measured import NM, read_spectra, with_noise
from tests.scene.skin_fitting import fitted_prior

PEAKS_NM = (453.6, 536.4, 641.0, 660.0, 890.0)


def rare_earth(nm):
    """Made up, and unlike the template: Lorentzian peaks of unequal depth on a slope."""
    peaks = zip(PEAKS_NM, (0.6, 0.4, 0.5, 0.2, 0.3), (4, 3, 5, 4, 9), strict=True)
    return (0.7 + 2e-4 * (nm - 400)) * np.exp(-sum(d / (1 + ((nm - at) / w) ** 2) for at, d, w in peaks))


@pytest.fixture
def spectrum_file(tmp_path):
    rows = [f"{nm / 1000:.3f};{100 * rare_earth(nm):.2f}".replace(".", ",") for nm in np.arange(400.0, 1000)]
    (path := tmp_path / "tile.csv").write_text("\n".join(["Wavelength (µm);Reflectance", *rows]), "utf-8")
    return path


@pytest.mark.parametrize("error_nm", [0, -8, 23])
def test_a_lamp_peaks_and_a_spectrum_each_give_the_error(error_nm, spectrum_file):
    rig = bench(wavelength_error_nm=error_nm)
    calibration = calibrate(rig, [500, 700, 960])
    peaks = ",".join(map(str, PEAKS_NM))
    for scene, named in (
        (FluorescentLamp(), "mercury"),
        (Tile(rare_earth), peaks),
        (Tile(rare_earth), spectrum_file),
    ):
        rig.light.show(scene)
        check = check_against(parse_standard(str(named)), rig.devices, calibration)
        assert len(check.errors_nm) >= 2
        assert check.errors_nm == pytest.approx([error_nm] * len(check.errors_nm), abs=2)
        assert bool(check.problem) == bool(error_nm)


@pytest.mark.parametrize("scene", [Target(0.5), Target(0)])
@pytest.mark.parametrize("named", ["mercury", "536.4", "453.6 536.4 641"])
def test_something_else_in_view_proves_nothing(scene, named):
    rig = bench()
    calibration = calibrate(rig, [700])
    rig.light.show(scene)
    with pytest.raises(CalibrationError, match="were seen"):
        check_against(parse_standard(named), rig.devices, calibration)


def test_what_is_no_standard_is_refused(tmp_path):
    flat = tmp_path / "flat.csv"
    flat.write_text(
        "wavelength_nm,reflectance\n" + "".join(f"{nm},0.5\n" for nm in range(400, 900, 10)), "utf-8"
    )
    for named, words in (("", "nothing"), ("5", "nothing"), (tmp_path, "nothing"), (flat, "too smooth")):
        with pytest.raises(InputError, match=words):
            parse_standard(str(named))


@pytest.fixture
def skins(shared):
    return read_spectra(shared / "optics" / "skin_reflectance.csv")


def test_the_table_is_the_fit(skins):
    assert np.abs(skin_prior().curves) == pytest.approx(np.abs(fitted_prior(skins).curves), abs=1e-4)


@pytest.mark.parametrize("melanin", [0, 6])
def test_skin_that_was_not_fitted_tells_the_shift_or_nothing(skins, melanin):
    trials = list(held_out(skins, NM, melanin, np.random.default_rng(1), shifts=2))
    errors_nm = [abs(found.error_nm - true) for true, found in trials if found and found.error_nm is not None]
    assert max(errors_nm) < 10
    assert not any(found and found.wrong for true, found in trials if not true)
    if not melanin:
        assert len(errors_nm) == len(trials) and max(errors_nm) < 5
        assert all(found.wrong for true, found in trials if true)


def test_other_materials_tell_nothing(shared):
    for spectrum in read_spectra(shared / "optics" / "material_reflectance.csv"):
        found = estimate_shift(NM, spectrum)
        assert not found or (found.error_nm is None and not found.wrong)


def test_scale_order_gaps_and_fine_bands_do_not_matter(skins):
    nm = np.arange(1040.0, 450, -1.5)
    spectrum = 10_000 * np.interp(nm + 17, NM, skins[0])
    spectrum[[3, 50]] = np.nan, 0
    assert estimate_shift(nm, spectrum).error_nm == pytest.approx(17, abs=2)


def test_a_noisy_spectrum_still_tells_its_shift(skins):
    for spectrum in with_noise(skins[:10], 0.015, 1):
        assert estimate_shift(NM - 20, spectrum).error_nm == pytest.approx(20, abs=5)
