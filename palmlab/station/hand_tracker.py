"""What to tell the operator about the hand in the live picture."""

from dataclasses import dataclass

from palmlab.core.labels import Hand
from palmlab.core.plan import Frame
from palmlab.recognition.quality import FrameCheck, inspect_frame
from palmlab.recognition.roi.locate import NO_HAND
from palmlab.station.station import Station


@dataclass(frozen=True)
class Position:
    check: FrameCheck
    hand_in_view: bool
    prompt: str  # Empty when the hand is ready.


def check_position(station: Station, frame: Frame, expected_hand: Hand | None) -> Position:
    """Also times the hand under the lamps, and puts controlled ones out at the lab's limit."""
    assert station.rig is not None
    check = inspect_frame(frame.counts, station.rig.devices.camera.full_scale_counts, expected_hand)
    if check.prompt == NO_HAND:
        station.hand_timer.lift()
        return Position(check, False, check.prompt)
    station.hand_timer.place()
    if station.hand_timer.elapsed_s <= station.config.lamp.limit_s:
        return Position(check, True, check.prompt)
    station.switch_lamps(False)
    return Position(check, True, "Lift the hand now: it has reached this lab's limit under the lamps.")
