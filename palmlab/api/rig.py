"""Working the rig."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from palmlab.analysis.answers import Answer, Claim
from palmlab.api.base import AnyPath, OpenStudy, band_list, path_or_none
from palmlab.core.errors import InputError
from palmlab.core.fakes import Fake
from palmlab.core.labels import Hand, check_count, parse_hand
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord

if TYPE_CHECKING:
    from palmlab.demo.demo import Demo
    from palmlab.rig.doctor import Check
    from palmlab.station.operator import Operator
    from palmlab.station.station import Station
    from palmlab_calibration.calibration import AxisCheck


def rig_examples(folder: AnyPath) -> list[Path]:
    """Write an example rig file for each device, and return the files."""
    from palmlab.study.rig_file import write_example_rigs

    return write_example_rigs(Path(folder))


def demo(folder: AnyPath | None = None, *, monitor: Monitor | None = None) -> "Demo":
    """Run a small SIMULATED study, from calibration to identification, with no window."""
    from palmlab.demo.demo import run_demo

    return run_demo(path_or_none(folder), monitor or Monitor(), lambda _: None)


class Rig(OpenStudy):
    @contextmanager
    def _operated(
        self,
        shown_as: str | None = None,
        hand: Hand | None = None,
        fake: Fake | None = None,
        *,
        real_time: bool = True,
    ) -> "Iterator[tuple[Station, Operator]]":
        from palmlab.demo.simulated_operator import operator_for
        from palmlab.station.operator import Unattended
        from palmlab.station.station import Station

        with Station(self._study, real_time=real_time) as station:
            yield station, operator_for(station, Unattended(), shown_as, hand, fake)

    def rig(self, source: AnyPath) -> None:
        """Give the study a rig, or another one: "sim" or a rig file."""
        from palmlab.study.rig_file import set_rig

        set_rig(self._study, source if source == "sim" else Path(source))

    def doctor(self, *, transcript: AnyPath | None = None, bundle: AnyPath | None = None) -> "list[Check]":
        """Test the rig and the disk, and return each finding.

        `transcript` names a file for all that crosses the wire, or `bundle` a new .zip file for support.
        """
        from palmlab.station.doctor import examine
        from palmlab.station.support import save_support_bundle

        if bundle and transcript:
            raise InputError("A support bundle holds the transcript.", "Ask for the bundle alone.")
        return (
            save_support_bundle(self._study, Path(bundle))
            if bundle
            else examine(self._study, path_or_none(transcript))
        )

    def calibrate(
        self,
        step: Literal["white", "panel", "dark"] | None = None,
        *,
        bands_nm: Sequence[float] | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        """Calibrate the rig. A real one takes a call for each `step`, of which the panel is optional."""
        from palmlab.station.calibrate import calibrate

        with self._operated(real_time=False) as (station, operator):
            calibrate(station, operator, monitor or Monitor(), step, band_list(bands_nm))

    def check_wavelengths(
        self, against: AnyPath | Sequence[float] = "hand", *, monitor: Monitor | None = None
    ) -> "AxisCheck":
        """Check the calibrated filter against what is in view, as `calibrate --step wavelengths` does.

        That is a "hand", a "mercury" lamp, or a standard: its absorption peaks in nm, or its spectrum's file.
        If the result has a `problem`, captures are refused. Raise `PalmlabError` if it cannot be told.
        """
        from palmlab.station.axis_check import check_axis
        from palmlab_calibration.standards import parse_standard

        named = isinstance(against, str | PathLike)
        standard = parse_standard(str(against) if named else ",".join(map(str, np.ravel(np.array(against)))))
        with self._operated(real_time=False) as (station, operator):
            checked = check_axis(station, operator, monitor or Monitor(), standard)
        assert checked.axis
        return checked.axis

    def capture(
        self,
        subject: str,
        hand: Hand,
        session: int,
        *,
        count: int = 1,
        bands_nm: Sequence[float] | None = None,
        uncalibrated: bool = False,
        shown_as: str | None = None,
        fake: Fake | None = None,
        monitor: Monitor | None = None,
    ) -> list[CubeRecord]:
        """Sweep, judge and store `count` cubes, and return their records.

        On a real rig the hand must be in place, and all the sweeps are one stay under the lamps.
        A simulated rig can show the hand of `shown_as` instead, or a `fake` of it.
        """
        from palmlab.station.capture import capture

        label = str(subject), parse_hand(hand), check_count(session, "The session")
        monitor, bands = monitor or Monitor(), band_list(bands_nm)
        with self._operated(shown_as, fake=fake) as (station, operator):
            captures = [
                capture(station, operator, *label, monitor, bands, uncalibrated=uncalibrated)
                for _ in range(check_count(count, "The count"))
            ]
        return [taken.record() for taken in captures]

    def replay(
        self,
        cube: AnyPath,
        subject: str,
        hand: Hand | None,
        session: int,
        *,
        bands_nm: Sequence[float] | None = None,
        wavelength_nm: float | None = None,
        monitor: Monitor | None = None,
    ) -> CubeRecord:
        """Send a file through the simulators and drivers, as `capture --replay` does. Return the copy."""
        from palmlab.station.replay import replay
        from palmlab.station.station import Station

        label = str(subject), hand and parse_hand(hand), check_count(session, "The session")
        with Station(self._study) as station:
            taken = replay(
                station, Path(cube), *label, monitor or Monitor(), band_list(bands_nm), wavelength_nm
            )
        return taken.record()

    def recognise_live(
        self,
        subject: str | None = None,
        hand: Hand | None = None,
        *,
        false_match_rate: float | None = None,
        shown_as: str | None = None,
        fake: Fake | None = None,
        monitor: Monitor | None = None,
    ) -> Answer:
        """Sweep the hand that is in place, and identify it, or verify it as `subject`'s. Nothing is stored.

        If a few bands cannot rule out a copy, it is swept again in more, so keep it there until this returns.
        A simulated rig shows the hand of `shown_as`, or a `fake` of it.
        """
        from palmlab.station.identify import recognise_live

        hand = hand and parse_hand(hand)
        claim = None if subject is None else Claim(str(subject), hand)
        with self._operated(shown_as, hand, fake) as (station, operator):
            return recognise_live(station, operator, monitor or Monitor(), claim, false_match_rate)

    def bench(
        self,
        path: AnyPath,
        *,
        bands_nm: Sequence[float] | None = None,
        exposure_s: float | None = None,
        overwrite: bool = False,
        monitor: Monitor | None = None,
    ) -> list[Path]:
        """Sweep any object to a new file, and return the files. With `exposure_s`, no calibration is used."""
        from palmlab.station.bench import bench_sweep
        from palmlab.station.operator import Unattended
        from palmlab.station.station import Station

        with Station(self._study, real_time=False) as station:
            return bench_sweep(
                station,
                Unattended(),
                Path(path),
                monitor or Monitor(),
                band_list(bands_nm),
                exposure_s,
                overwrite=overwrite,
            )
