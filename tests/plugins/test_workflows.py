"""A package installed apart brings a camera, a filter and a matcher to the commands."""

from pathlib import Path

from tests.plugins.rigs import write_rig
from tests.support import ok


def test_calibrate_capture_evaluate_and_bands(lab, tmp_path):
    study, report = tmp_path / "study", tmp_path / "report"
    assert ok("init", study, "--rig", write_rig(tmp_path))["simulated"]
    assert ok("doctor", study)["ok"]
    ok("calibrate", study)
    for subject in ("P1", "P2", "P3", "P4"):
        ok("enrol", study, subject, "--consent", "v1")
        for session in (1, 2):
            (cube,) = ok("capture", study, subject, "--hand", "left", "--session", session)["cubes"]
            assert (cube["verdict"], cube["simulated"]) == ("pass", True)
    stored = Path(cube["path"]).read_bytes()
    assert b"Simulated: Lab camera" in stored and b"Simulated: Lab filter" in stored

    evaluation = ok("evaluate", study, "--matcher", "correlation")
    assert (evaluation["matcher"], evaluation["probes"]) == ("correlation", 4)
    assert evaluation["rank1"] >= 0.75
    found = ok("bands", study, "--matcher", "correlation", "--max-bands", 2, "--report", report)
    assert [len(best["bands_nm"]) for best in found["best"]] == [1, 2]
    page = (report / "index.html").read_text("utf-8")
    assert "correlation, on each band" in page and "orientation code" not in page.lower()
