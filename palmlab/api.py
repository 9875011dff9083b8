"""palmlab from Python. docs/python.md has examples; all other modules may change between releases."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from palmlab.analysis.answers import Answer, Claim
from palmlab.analysis.opening import open_study
from palmlab.core.arrays import Floats
from palmlab.core.bands import band_keys
from palmlab.core.cube import Cube
from palmlab.core.errors import Cancelled, InputError, PalmlabError
from palmlab.core.labels import Hand, check_count, parse_hand
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord, Volunteer
from palmlab.recognition.matcher import Matcher
from palmlab.study import volunteers

if TYPE_CHECKING:
    from palmlab.analysis.band_study import BandResult
    from palmlab.analysis.evaluation import StudyEvaluation
    from palmlab.exchange.importing import Import

__all__ = ["Answer", "Cancelled", "Cube", "CubeRecord", "Monitor", "PalmlabError", "Study", "open_cube"]

AnyPath = str | PathLike[str]


def open_cube(path: AnyPath) -> Cube:
    """Any file that `palmlab import` reads. Bands are read when asked for; close it, or use `with`."""
    from palmlab.storage.formats import opening

    return opening.open_cube(Path(path))


class Study:
    """A study's folder. Each method does what the command of the same name does."""

    def __init__(self, folder: AnyPath) -> None:
        self._study, _ = open_study(Path(folder))

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    @classmethod
    def create(cls, folder: AnyPath, rig: AnyPath | None = None) -> Self:
        """`rig` is "sim" or a rig file. Without one, the study only imports and analyses."""
        from palmlab.study.rig_file import create_study

        return cls(create_study(Path(folder), rig if rig is None or rig == "sim" else Path(rig)).folder)

    @classmethod
    def simulate(
        cls,
        folder: AnyPath,
        palms: int,
        samples: int,
        seed: int = 0,
        *,
        roi: bool = False,
        bands_nm: Sequence[float] | None = None,
        monitor: Monitor | None = None,
    ) -> Self:
        from palmlab.demo.synthetic_study import simulate_study

        made = simulate_study(
            Path(folder), palms, samples, seed, monitor or Monitor(), cropped=roi, bands_nm=_bands(bands_nm)
        )
        return cls(made.folder)

    @property
    def folder(self) -> Path:
        return self._study.folder

    def cubes(self, subject: str | None = None) -> list[CubeRecord]:
        """In the order stored, rejected and incomplete ones too: see `CubeRecord.usable`."""
        return self._study.registry.cubes(subject)

    def path(self, cube: CubeRecord) -> Path:
        return self._study.cube_path(cube.cube_id)

    def rois(
        self, bands_nm: Sequence[float], *, monitor: Monitor | None = None
    ) -> tuple[Floats, list[CubeRecord]]:
        """float32 (cube, ascending band, 128, 128) of the usable cubes with an ROI, and those cubes."""
        from palmlab.analysis.selection import selected

        with selected(self._study, _bands(bands_nm), monitor or Monitor()) as selection:
            records = selection.rois.records
            return selection.rois.cubes(range(len(records)), selection.bands_nm), records

    def enrol(self, subject: str, consent: str, fields: Mapping[str, str] | None = None) -> Volunteer:
        return volunteers.enrol(self._study, str(subject), str(consent), fields)

    def calibrate(
        self,
        step: Literal["white", "dark"] | None = None,
        *,
        bands_nm: Sequence[float] | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        """A real rig takes two calls, each saying what is in view."""
        from palmlab.station.calibrate import calibrate_dark, calibrate_white
        from palmlab.station.station import Station

        with Station(self._study) as station:
            if step not in ("white", "dark", None) or (step is None and station.needs_operator):
                raise InputError('Say what is in view: call calibrate("white"), then calibrate("dark").')
            if step != "dark":
                calibrate_white(station, monitor or Monitor(), _bands(bands_nm))
            if step != "white":
                calibrate_dark(station, monitor or Monitor())

    def capture(
        self,
        subject: str,
        hand: Hand,
        session: int,
        *,
        count: int = 1,
        bands_nm: Sequence[float] | None = None,
        monitor: Monitor | None = None,
    ) -> list[CubeRecord]:
        """On a real rig the hand must be in place, and all `count` sweeps are one stay under the lamps."""
        from palmlab.station.capture import capture
        from palmlab.station.station import Station

        subject, hand, session = str(subject), parse_hand(hand), check_count(session, "The session")
        captures = []
        with Station(self._study) as station:
            for _ in range(check_count(count, "The count")):
                if not station.needs_operator:
                    station.prepare(monitor or Monitor(), _bands(bands_nm))
                    station.show_hand(subject, hand, session)
                captures.append(
                    capture(station, subject, hand, session, monitor or Monitor(), _bands(bands_nm))
                )
        return [taken.record() for taken in captures]

    def import_(
        self,
        source: AnyPath,
        *,
        roi: bool = False,
        pattern: str | None = None,
        monitor: Monitor | None = None,
    ) -> "Import":
        """A manifest, or a folder with a name pattern. The result lists `failed` and `unmatched` files."""
        from palmlab.exchange.importing import find_samples, import_samples

        found = find_samples(Path(source), pattern)
        return import_samples(self._study, found, monitor or Monitor(), cropped=roi)

    def identify(self, cube: AnyPath, *, roi: bool = False, false_match_rate: float | None = None) -> Answer:
        from palmlab.analysis.identification import recognise_file

        return recognise_file(self._study, Path(cube), cropped=roi, false_match_rate=false_match_rate)

    def verify(
        self,
        subject: str,
        hand: Hand | None,
        cube: AnyPath,
        *,
        roi: bool = False,
        false_match_rate: float | None = None,
    ) -> Answer:
        from palmlab.analysis.identification import recognise_file

        claim = Claim(subject, hand and parse_hand(hand))
        return recognise_file(self._study, Path(cube), claim, cropped=roi, false_match_rate=false_match_rate)

    def evaluate(
        self,
        matcher: str | Matcher = "code",
        *,
        cu: float | None = None,
        bands_nm: Sequence[float] | None = None,
        monitor: Monitor | None = None,
    ) -> "StudyEvaluation":
        """Measure recognition by the paper's protocol. The result's `summary` is the command's JSON.

        `matcher` is an installed matcher's name, or a `Matcher`. `cu` replaces its own, if it has one.
        Raise `PalmlabError` if the study has too few samples, lacks a band, or the matcher fails.
        """
        from palmlab.analysis.evaluation import evaluate_study

        return evaluate_study(
            self._study, monitor or Monitor(), matcher=matcher, cu=cu, bands_nm=_bands(bands_nm)
        )

    def bands(
        self,
        max_bands: int = 3,
        *,
        matcher: str | Matcher = "2dpca",
        cu: float | Sequence[float] = (0.85, 0.90, 0.95),
        only_nm: Sequence[float] | None = None,
        report: AnyPath | None = None,
        monitor: Monitor | None = None,
    ) -> "BandResult":
        """Search every combination of up to `max_bands` bands, and write a page into the folder `report`.

        `matcher` is an installed matcher's name, or a `Matcher`; one that has no Cu is searched once. The
        result's `summary` is the command's JSON, and its `study` has the curves and maps as arrays. Raise
        `PalmlabError` if the study cannot be searched as asked, or the matcher fails.
        """
        from palmlab.analysis.band_study import run_band_study

        folder = None if report is None else Path(report)
        return run_band_study(
            self._study,
            monitor or Monitor(),
            matcher=matcher,
            cu=np.atleast_1d(cu).tolist(),
            max_bands=max_bands,
            only_nm=_bands(only_nm),
            report=folder,
        )


def _bands(bands_nm: Sequence[float] | None) -> tuple[float, ...] | None:
    """Takes a list or an array, in any order."""
    if bands_nm is None:
        return None
    values = np.unique(np.asarray(bands_nm, float))
    if not (len(values) and np.isfinite(values).all()):
        raise InputError(f"{bands_nm!r} is not a list of wavelengths. Give at least one, in nm.")
    return band_keys(values)
