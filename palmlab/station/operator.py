"""Who puts things in front of the camera. Capture and calibration are written once, against this."""

from typing import Literal, Protocol

from palmlab.core.errors import InputError, Remedy
from palmlab.core.labels import Hand
from palmlab.core.plan import Frame
from palmlab.station.station import Station

TargetStep = Literal["white", "panel", "dark"]
INSTRUCTIONS: dict[TargetStep, str] = {
    "white": "Put the white target where the palm goes, filling the view, with the lens uncovered "
    "and the lamps on.",
    "panel": "Take the white target away, and leave the panel empty, with the lamps on.",
    "dark": "Cover the lens so that no light gets in.",
}


class Operator(Protocol):
    """Each method returns when it is done, and by default there is nothing to do."""

    stops_early: bool = False  # Whether a sweep that cannot pass is refused, or ended, as soon as that shows.
    seen: Frame | None = None  # The preview frame in which the hand was just found ready.

    def overrides(self, fault: str) -> bool:
        """Return whether to sweep although a first look found this fault."""
        return False

    def will_place_again(self, reason: str) -> bool:
        """Return whether `place_hand` can be called once more, for a longer sweep of the same hand."""
        return True

    def before_lighting(self, station: Station, sweep_s: float) -> None:
        """Tell the lamp guard what is known of the hand, or refuse a sweep of this length."""
        return

    def place_hand(
        self, station: Station, subject: str | None, hand: Hand | None, session: int | None
    ) -> None:
        """Have this hand placed under the lit lamps. None is for what is not known."""
        return

    def lift_hand(self, station: Station) -> None:
        """Have the hand lifted, however its sweep ended."""
        return

    def place_target(self, step: TargetStep) -> None:
        """Put in view what this step of a calibration needs."""
        return


class AtWindow(Operator):
    """Starts each job when its hand or target is in place. The window's preview watches the hand."""

    def __init__(self, *, insists: bool = False, seen: Frame | None = None) -> None:
        self.stops_early, self.seen = not insists, seen

    def will_place_again(self, reason: str) -> bool:
        return False


class Unattended(Operator):
    """A script. The hand is taken to be there before the lamps are lit, and never to be lifted."""

    def before_lighting(self, station: Station, sweep_s: float) -> None:
        lamps = station.lamps
        warm_up_s = 0.0 if lamps.status().state == "on" else lamps.config.wait_after_switching_on_s
        if sweep_s <= lamps.config.limit_s < warm_up_s + sweep_s:
            raise InputError(
                f"With nobody to prompt, the lamps would warm up on the hand for {warm_up_s:g} s before a "
                f"sweep of {sweep_s:.1f} s, and this lab's limit is {lamps.config.limit_s:g} s.",
                "Capture from the window or a terminal, or switch the lamps by hand.",
            )
        lamps.hand_placed()

    def place_target(self, step: TargetStep) -> None:
        raise InputError(
            f"With nobody to prompt, say what is in view. White: {INSTRUCTIONS['white']} "
            f"Panel, which may be left out: {INSTRUCTIONS['panel']} Dark: {INSTRUCTIONS['dark']}",
            Remedy.CALIBRATE_WHITE,
        )
