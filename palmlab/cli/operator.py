"""The operator at a terminal."""

from palmlab.cli.console import Console, has_terminal
from palmlab.core.labels import Hand
from palmlab.station.operator import INSTRUCTIONS, Operator, TargetStep, Unattended
from palmlab.station.preview import Preview, default_band_nm
from palmlab.station.station import Station


class AtTerminal(Operator):
    """Is prompted for each placement. Under lamps that palmlab lights, the camera watches meanwhile."""

    stops_early = True

    def __init__(self, console: Console, station: Station, placed: str = "hand") -> None:
        self._console, self._preview, self._placed = console, Preview(station), placed

    def before_lighting(self, station: Station, sweep_s: float) -> None:
        if station.config.lamp.controlled:
            bands_nm = station.calibration.wavelengths_nm if station.calibration else station.config.bands_nm
            self._preview.show(default_band_nm(bands_nm))

    def place_hand(
        self, station: Station, subject: str | None, hand: Hand | None, session: int | None
    ) -> None:
        by_hand = not station.config.lamp.controlled
        if by_hand:  # Their word is all there is: the stay ends here, and the next begins with Enter.
            station.lamps.vouch(True)
            station.lamps.vouch(False)
        check = "Check that the lamps are on and warm. " * by_hand
        what = f"{hand or 'chosen'} {self._placed}"
        self._console.ask(f"{check}Lift the {what} clear, place it again, and press Enter.")

    def overrides(self, fault: str) -> bool:
        return self._console.ask(f"{fault} Sweep anyway? [y/N]").strip().casefold() in ("y", "yes")

    def will_place_again(self, reason: str) -> bool:
        self._console.note(reason)
        return True

    def lift_hand(self, station: Station) -> None:
        self._preview.tracker.forget(lift=True)
        self._console.note(f"Lift the {self._placed} clear of the lamps.")

    def place_target(self, step: TargetStep) -> None:
        self._console.ask(f"{INSTRUCTIONS[step]} Then press Enter.")


def real_operator(console: Console, station: Station, placed: str = "hand") -> Operator:
    """Return whoever is at a real rig, and have the lamp guard's alarms ring the console's bell."""
    station.lamps.on_alarm = lambda alarm: console.note(f"\a*** {alarm} ***")
    return AtTerminal(console, station, placed) if has_terminal() else Unattended()
