"""A package installed apart brings a camera, a filter and a matcher to the window."""

from pathlib import Path

from palmlab.core.monitor import Monitor
from palmlab.demo.synthetic_study import simulate_study
from palmlab.study.folder import StudyFolder
from tests.gui.test_day import start_a_study
from tests.plugins.rigs import write_rig


def test_a_plug_in_rig_is_calibrated_and_captures(lab, operator, tmp_path):
    start_a_study(operator, tmp_path / "study", write_rig(tmp_path))
    operator.enrol()
    operator.reads("Left: 0 of 1")
    assert operator.sweep()[0] == "✓ Pass"
    operator.idle()
    (record,) = StudyFolder.open(tmp_path / "study").registry.cubes()
    assert record.usable and record.simulated


def test_a_plug_in_matcher_runs_the_band_study(lab, operator, tmp_path):
    study = simulate_study(tmp_path / "study", 4, 1, 0, Monitor(), cropped=True, bands_nm=(540, 700, 880))
    study.rig_file.unlink(missing_ok=True)
    page = operator.open(study.folder).bands
    operator.key("Ctrl+6")
    operator.choose(page.matcher, "correlation")
    operator.type("2", page.most)
    operator.click("Run the band study")
    report = Path(operator.until(lambda: page.findings).report).read_text("utf-8")
    assert "correlation, on each band" in report and "orientation code" not in report.lower()
