from palmlab.core.monitor import Monitor
from palmlab.demo.synthetic_study import simulate_study


def test_the_band_study_is_cancelled_run_and_adopted(operator, tmp_path):
    study = simulate_study(tmp_path / "study", 6, 2, 0, Monitor(), cropped=True, bands_nm=(540, 700, 880))
    study.rig_file.unlink(missing_ok=True)
    page = operator.open(study.folder).bands
    operator.key("Ctrl+6")
    operator.choose(page.matcher, "code")
    operator.reads("orientation code")
    assert not page.cu.isEnabled()
    operator.choose(page.matcher, "2dpca")
    operator.reads("(2D)²PCA")
    operator.type("high", page.cu)
    operator.click("Run the band study")
    operator.reads("is not a list of shares")
    operator.type("0.95", page.cu)
    operator.type("2", page.most)
    operator.click("Run the band study")
    operator.key("Esc")
    operator.reads("Cancelled")
    assert page.findings is None

    operator.click("Run the band study")
    operator.reads("Recommended: ")
    assert page.results.mark.isVisible()
    assert page.findings.report.name == "index.html"
    assert page.findings.report.exists()
    for figure in ("Each band", "How many", "All pairs", "Correlation", "Table"):
        operator.click(figure)
    operator.click("Adopt these bands")
    operator.reads("✓ Adopted")
    assert study.registry.settings().adopted_bands_nm == page.findings.recommended_nm != ()
