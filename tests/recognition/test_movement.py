import numpy as np
import pytest

from palmlab.core.cube import ArrayCube
from palmlab.core.references import References
from palmlab.recognition.quality import assess
from palmlab.recognition.roi.locate import locate
from palmlab.recognition.roi.movement import MovementWatch
from tests.recognition.test_quality import DARK, INFO, WHITE, counts

BANDS_NM = (420, 440, 500, 560, 600, 660, 760, 860, 960, 1050)
REFERENCES = References(
    *(np.full((len(BANDS_NM), 2, 2), level, np.float32) for level in (DARK, WHITE)),
    200,
    np.empty((0, 2), int),
)


def alarms(frames, references=None):
    watch = MovementWatch(locate(counts((760,), 400)[0]), references)
    return [band for band, frame in enumerate(frames) if watch.moved_too_far(frame, band)]


@pytest.mark.parametrize("references", [None, REFERENCES])
@pytest.mark.parametrize(
    ("spoil", "too_far"),
    [({"move_px": 2.5}, False), ({"move_px": 6}, True), ({"move_px": 250}, True), ({"turn_deg": 3}, True)],
)
def test_the_watch_agrees_with_the_verdict_a_frame_later(spoil, too_far, references):
    frames = counts(BANDS_NM, 400, move_at_s=3.5, **spoil)
    assert alarms(frames, references) == (list(range(5, 10)) if too_far else [])
    problems = assess(ArrayCube(frames, BANDS_NM, INFO, references=references), None).problems
    assert ("moved" in " ".join(problems)) == too_far


@pytest.mark.parametrize("references", [None, REFERENCES])
@pytest.mark.parametrize("dim", [0, 0.001, 0.004, 0.02])
def test_dark_frames_raise_no_alarm_and_hide_no_movement(dim, references):
    gain = [dim, dim, 1, dim, dim, dim, 1, 1, dim, dim]
    assert alarms(counts(BANDS_NM, 400, gain), references) == []
    assert 7 in alarms(counts(BANDS_NM, 400, gain, move_px=9, move_at_s=3.5), references)


def test_one_odd_frame_raises_no_alarm():
    frames = counts(BANDS_NM, 400)
    frames[4] = frames[4, ::-1]
    assert alarms(frames) == []
