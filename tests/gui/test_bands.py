from pathlib import Path

from palmlab.core.monitor import Monitor
from palmlab.demo.synthetic_study import simulate_study
from palmlab.gui.pages import bands
from palmlab.gui.pages.suspects_panel import SuspectsPanel
from palmlab.jobs.pools import run_in_process
from palmlab.study.folder import StudyFolder
from tests.recognition.textures import placed
from tests.studies.textured import honest, import_images


def test_the_band_study_is_cancelled_run_and_adopted(operator, tmp_path, monkeypatch):
    study = simulate_study(tmp_path / "study", 6, 2, 0, Monitor(), cropped=True, bands_nm=(540, 700, 880))
    study.rig_file.unlink(missing_ok=True)
    page = operator.open(study.folder).bands
    operator.key("Ctrl+6")
    operator.reads("orientation code")
    assert not page.cu.isVisible()
    operator.choose(page.matcher, "2dpca")
    operator.reads("(2D)²PCA")
    operator.type("high", page.cu)
    operator.click("Run the band study")
    operator.reads("is not a list of shares")
    operator.type("0.95", page.cu)
    operator.type("2", page.most)
    with monkeypatch.context() as patch:
        patch.setattr(bands, "run_in_process", run_in_process)
        operator.click("Run the band study")
        operator.key("Esc")
        operator.reads("Cancelled")
    assert page.findings is None

    operator.click("Run the band study")
    operator.reads("Recommended: ")
    assert page.results.mark.isVisible()
    assert Path(page.findings.report).name == "index.html"
    assert Path(page.findings.report).exists()
    for figure in ("Each band", "How many", "All pairs", "Correlation", "Summary"):
        operator.choose(page.results.view, figure)
    assert page.findings.recommended_nm == []
    operator.click("Find bands to adopt")
    operator.reads("Adopt these bands")
    assert "Matcher: orientation code" in page.findings.detail
    operator.click("Adopt these bands")
    operator.reads("✓ Adopted")
    assert list(study.registry.settings().adopted_bands_nm) == page.findings.recommended_nm != []
    assert page.minimumSizeHint().width() <= 910 - 144  # The smallest window, less its bars.
    assert page.minimumSizeHint().height() <= 480 - 70

    found = page.findings
    page.findings = None  # As after the study is opened again.
    operator.key("Ctrl+5")
    operator.key("Ctrl+6")
    operator.until(lambda: page.findings == found)


def test_suspects_are_shown_beside_their_evidence_and_handed_over_to_be_corrected(operator, tmp_path):
    study = StudyFolder.create(tmp_path / "study")
    import_images(study, tmp_path, honest(people=2) | {("P1", "left", 1, 3): placed(0, 60)})
    page = operator.open(study.folder).bands
    operator.key("Ctrl+6")
    panel, chosen = SuspectsPanel(page.session), []
    page.layout().addWidget(panel)
    panel.chosen.connect(chosen.extend)
    panel.search()
    operator.reads("the palm is that of P0 left")
    assert [caption.text().split(",")[0] for _, caption in panel.pictures] == [
        "P1 left",
        "P1 left",
        "P0 left",
    ]
    operator.click("Select 1 cube to correct")
    assert [cube.title for cube in chosen] == ["P1 left, session 1, sample 3"]
    page.session.withdrawn.emit("P0")
    assert not any(caption.text() for _, caption in panel.pictures)
