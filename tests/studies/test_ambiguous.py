"""Answers that must not be a name: one palm under two IDs, and a camera's pattern on whole hands."""

import cv2
import numpy as np

from palmlab.analysis.rois import load_rois
from palmlab.analysis.verdicts import stored_identity_problem
from palmlab.api import Study, open_cube
from palmlab.core.labels import Label
from palmlab.core.monitor import Monitor
from palmlab.study.folder import StudyFolder
from tests.recognition.textures import placed


def saved(path, image):
    cv2.imwrite(str(path), np.uint16(np.clip(40_000 * image, 0, 65535)))
    return path


def study_of(folder, images, **options):
    """A study with one image of each subject's left hand."""
    rows = [
        f"{saved(folder / f'{name}.png', image).name},{name},left,1,1,760" for name, image in images.items()
    ]
    (folder / "m.csv").write_text("\n".join(["path,subject,hand,session,sample,wavelength_nm", *rows]))
    study = Study.create(folder / "new")
    study.import_(folder / "m.csv", **options)
    return study


def test_a_palm_under_two_ids_gets_neither_name(tmp_path):
    images = {"A": placed(0, 0), "B": placed(0, 1), "C": placed(1, 0), "D": placed(0, 3)[::-1]}
    study, probe = study_of(tmp_path, images, roi=True), saved(tmp_path / "probe.png", placed(0, 2))
    answer = study.identify(probe, roi=True)
    assert (answer.summary()["decision"], answer.subject, answer.hand) == ("ambiguous", None, None)
    assert {one["subject"] for one in answer.summary()["candidates"][:2]} == {"A", "B"}
    assert answer.headline in ("Ambiguous: it matches A and B", "Ambiguous: it matches B and A")
    assert study.verify("B", "left", probe, roi=True).decision == "match"

    folder = StudyFolder(tmp_path / "new")
    problem = stored_identity_problem(folder, folder.registry.cubes("A")[0], Label("C", "left", 1, 2), set())
    assert sorted(problem.resembles) == ["A", "B"]
    assert all(f'enrolled as "{name}"' in problem.reason for name in "AB")


def test_a_pattern_on_whole_hands_is_known_by_where_the_roi_was_cut(study, tmp_path):
    hands = {}
    for record in study.registry.cubes():
        with open_cube(study.cube_path(record.cube_id)) as cube:
            if record.hand == "left":
                hands[record.subject] = cube.corrected(cube.nearest_band(760))
    owner, stranger = hands.values()
    grain = cv2.GaussianBlur(np.random.default_rng(0).standard_normal(owner.shape), (0, 0), 1)
    gain = 1 + 0.03 * grain / grain.std()
    patterned = study_of(tmp_path, {"A": owner * gain})
    for shift_px in (2, 4):
        probe = saved(tmp_path / "probe.png", np.roll(stranger, shift_px, axis=1) * gain)
        assert patterned.identify(probe).decision == "unknown"
    assert patterned.identify(tmp_path / "A.png").subject == "A"

    folder = StudyFolder(tmp_path / "new")
    view = load_rois(folder, folder.registry.cubes(), [760], Monitor()).views([760], np.zeros(1, int))
    (start, step), (y, x) = view.places[0, 0], np.mgrid[:128, :128]
    there = (start + step * (x + 1j * y)).astype(np.complex64)
    again = cv2.remap(np.float32(owner * gain), there.real.copy(), there.imag.copy(), cv2.INTER_LINEAR)
    assert np.corrcoef(again.ravel(), view.rois.ravel())[0, 1] > 0.995
