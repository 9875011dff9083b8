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
from palmlab.core.fakes import Fake
from palmlab.core.labels import Hand, check_count, parse_hand, parse_subject
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord, Volunteer
from palmlab.recognition.matcher import Matcher
from palmlab.storage.formats.options import Wavelengths, parse_options
from palmlab.study import volunteers

if TYPE_CHECKING:
    from palmlab.analysis.band_study import BandResult
    from palmlab.analysis.check import CheckResult, Mended
    from palmlab.analysis.evaluation import StudyEvaluation
    from palmlab.analysis.inspection import Inspection
    from palmlab.analysis.suspects import Suspect
    from palmlab.exchange.importing import Import
    from palmlab.rig.doctor import Check
    from palmlab.study.backup import Backup
    from palmlab.study.withdrawal import Withdrawal
    from palmlab_calibration.calibration import AxisCheck

__all__ = [
    "Answer",
    "Cancelled",
    "Cube",
    "CubeRecord",
    "Monitor",
    "PalmlabError",
    "Study",
    "convert",
    "inspect",
    "open_cube",
]

AnyPath = str | PathLike[str]


def open_cube(
    path: AnyPath,
    *,
    wavelengths_nm: Wavelengths | None = None,
    dataset: str | None = None,
    axes: str | None = None,
) -> Cube:
    """Open any file that can be imported. Bands are read when asked for; close it, or use `with`.

    `wavelengths_nm` are for a file that states none, in the order of its bands or by colour, as in
    `{"red": 620}`. `dataset` names an array of a MATLAB or HDF5 file, and `axes` gives its order, as in
    `"row,column,band"`. Raise `PalmlabError` if the file cannot be read, or is in doubt without them.
    """
    from palmlab.storage.formats import opening

    return opening.open_cube(Path(path), parse_options(wavelengths_nm, dataset, axes))


def convert(
    source: AnyPath,
    dest: AnyPath,
    *,
    roi: bool = False,
    reflectance: bool = False,
    overwrite: bool = False,
    wavelengths_nm: Wavelengths | None = None,
    dataset: str | None = None,
    axes: str | None = None,
) -> list[Path]:
    """Write a cube, or its ROI, as `.h5`, `.hdr` or `.ome.tif`, and return the files written.

    `source` is read as by `open_cube`. Raise `PalmlabError` if it cannot be, or if `dest` exists.
    """
    from palmlab.exchange import convert as exports

    options = parse_options(wavelengths_nm, dataset, axes)
    return exports.convert(
        Path(source), Path(dest), roi=roi, reflectance=reflectance, overwrite=overwrite, options=options
    )


def inspect(
    cube: AnyPath,
    *,
    roi: bool = False,
    wavelengths_nm: Wavelengths | None = None,
    dataset: str | None = None,
    axes: str | None = None,
    monitor: Monitor | None = None,
) -> "Inspection":
    """Judge any cube by itself. The result has each figure by band; its `summary()` is the command's JSON.

    `cube` is read as by `open_cube`. Raise `PalmlabError` if it cannot be.
    """
    from palmlab.analysis.inspection import inspect_file

    return inspect_file(Path(cube), parse_options(wavelengths_nm, dataset, axes), roi, monitor)


class Study:
    """A study's folder. Each method does what the command of the same name does."""

    def __init__(self, folder: AnyPath, *, operator: str | None = None) -> None:
        """Open a study. `recovery` says what a crash had left, and which of it could not be stored.

        Its `problems` also tell of damage and of a retention date that has passed. `operator` is who the
        audit trail is to name.
        """
        self._study, self.recovery = open_study(Path(folder))
        if operator:
            self._study.registry.operator = parse_subject(operator)

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    @classmethod
    def create(cls, folder: AnyPath, rig: AnyPath | None = None) -> Self:
        """Make a study. `rig` is "sim" or a rig file. Without one, the study only imports and analyses."""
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
        population: str = "all",
        monitor: Monitor | None = None,
    ) -> Self:
        """Make a SIMULATED study of two sessions, with `samples` of each palm in each.

        `population` is "all" for every skin tone, or one tone: "light", "medium" or "dark".
        """
        from palmlab.demo.synthetic_study import simulate_study

        made = simulate_study(
            Path(folder),
            palms,
            samples,
            seed,
            monitor or Monitor(),
            cropped=roi,
            bands_nm=_bands(bands_nm),
            population=population,
        )
        return cls(made.folder)

    @property
    def folder(self) -> Path:
        return self._study.folder

    def cubes(self, subject: str | None = None) -> list[CubeRecord]:
        """List the cubes in the order stored, rejected and incomplete ones too: see `CubeRecord.usable`."""
        return self._study.registry.cubes(subject)

    def path(self, cube: CubeRecord) -> Path:
        """Return where a cube's file is."""
        return self._study.cube_path(cube.cube_id)

    def rois(
        self, bands_nm: Sequence[float], *, units: str | None = None, monitor: Monitor | None = None
    ) -> tuple[Floats, list[CubeRecord]]:
        """Return the usable cubes' ROIs, as float32 (cube, ascending band, 128, 128), and their records.

        Raise `PalmlabError` if they are in unlike units, unless `units` chooses one.
        """
        from palmlab.analysis.selection import selected

        with selected(self._study, _bands(bands_nm), monitor or Monitor(), units=units) as selection:
            records = selection.rois.records
            selection.rois.require_readable()
            return selection.rois.cubes(range(len(records)), selection.bands_nm), records

    def enrol(
        self,
        subject: str | None,
        consent: str,
        fields: Mapping[str, str] | None = None,
        *,
        share: bool | None = None,
    ) -> Volunteer:
        """With None for `subject`, an ID is generated. `share` says whether their data may be shared."""
        name = None if subject is None else str(subject)
        return volunteers.enrol(self._study, name, str(consent), fields, share=share)

    def withdraw(self, subject: str) -> "Withdrawal":
        """Erase a volunteer for good. The result has their receipt, and the copies that are left."""
        from palmlab.study.withdrawal import withdraw

        return withdraw(self._study, str(subject))

    def stop(self, subject: str) -> str:
        """Record that a volunteer takes no further part and lets their data stay. Return their receipt."""
        from palmlab.study.withdrawal import stop

        return stop(self._study, str(subject))[1]

    def discard(self, cube: CubeRecord | AnyPath, reason: str) -> "Withdrawal":
        """Erase one cube for good, as a withdrawal would."""
        from palmlab.study.withdrawal import discard

        return discard(self._study, cube.cube_id if isinstance(cube, CubeRecord) else Path(cube), reason)

    def check(self, *, monitor: Monitor | None = None) -> "CheckResult":
        """Verify every file. The result lists the `problems`."""
        from palmlab.analysis.check import check_study

        return check_study(self._study, monitor or Monitor())

    def backup(
        self,
        dest: AnyPath,
        *,
        recipient: str | None = None,
        quick: bool = False,
        monitor: Monitor | None = None,
    ) -> "Backup":
        """Make or update a backup, encrypted if `recipient` is an age public key. See its `problems`."""
        from palmlab.study.backup import back_up

        return back_up(self._study, Path(dest), monitor or Monitor(), reread=not quick, recipient=recipient)

    @staticmethod
    def make_key(path: AnyPath) -> str:
        """Write a new age secret key to a file, and return its public key."""
        from palmlab.study.backup import make_key

        return make_key(Path(path))

    @staticmethod
    def rebuild(folder: AnyPath, *, monitor: Monitor | None = None) -> "Mended":
        """Make a study's registry again from what its folder holds. See the result's `problems`."""
        from palmlab.analysis.check import rebuild

        return rebuild(Path(folder), monitor or Monitor())

    @staticmethod
    def restore(
        backup: AnyPath, folder: AnyPath, identity: AnyPath | None = None, *, monitor: Monitor | None = None
    ) -> "Mended":
        """Make or mend a study from a backup. `identity` is the file with an encrypted one's secret key."""
        from palmlab.analysis.check import restore

        return restore(Path(backup), Path(folder), monitor or Monitor(), Path(identity) if identity else None)

    def export(
        self,
        dest: AnyPath,
        *,
        bands_nm: Sequence[float] | None = None,
        fresh_ids: bool = False,
        units: str | None = None,
        monitor: Monitor | None = None,
    ) -> Path:
        """Write the ROIs of all who did not decline sharing into a new folder. Return the array's path."""
        from palmlab.exchange.roi_export import export_rois

        return export_rois(
            self._study, Path(dest), monitor or Monitor(), _bands(bands_nm), fresh_ids=fresh_ids, units=units
        )[0]

    def doctor(self, *, bundle: AnyPath | None = None) -> "list[Check]":
        """Test the rig and the disk, and return each finding. `bundle` names a new .zip file for support."""
        from palmlab.station.doctor import examine
        from palmlab.station.support import save_support_bundle

        return save_support_bundle(self._study, Path(bundle)) if bundle else examine(self._study)

    def calibrate(
        self,
        step: Literal["white", "panel", "dark"] | None = None,
        *,
        bands_nm: Sequence[float] | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        """Calibrate the rig. A real one takes a call for each `step`, of which the panel is optional."""
        from palmlab.demo.simulated_operator import operator_for
        from palmlab.station.calibrate import calibrate
        from palmlab.station.operator import Unattended
        from palmlab.station.station import Station

        with Station(self._study) as station:
            calibrate(
                station, operator_for(station, Unattended()), monitor or Monitor(), step, _bands(bands_nm)
            )

    def check_wavelengths(
        self, against: AnyPath | Sequence[float] = "hand", *, monitor: Monitor | None = None
    ) -> "AxisCheck":
        """Check the calibrated filter against what is in view, as `calibrate --step wavelengths` does.

        That is a "hand", a "mercury" lamp, or a standard: its absorption peaks in nm, or its spectrum's file.
        If the result has a `problem`, captures are refused. Raise `PalmlabError` if it cannot be told.
        """
        from palmlab.demo.simulated_operator import operator_for
        from palmlab.station.axis_check import check_axis
        from palmlab.station.operator import Unattended
        from palmlab.station.station import Station
        from palmlab_calibration.standards import parse_standard

        named = isinstance(against, str | PathLike)
        standard = parse_standard(str(against) if named else ",".join(map(str, np.ravel(np.array(against)))))
        with Station(self._study, real_time=False) as station:
            checked = check_axis(station, operator_for(station, Unattended()), monitor or Monitor(), standard)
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
        shown_as: str | None = None,
        fake: Fake | None = None,
        monitor: Monitor | None = None,
    ) -> list[CubeRecord]:
        """Sweep, judge and store `count` cubes, and return their records.

        On a real rig the hand must be in place, and all the sweeps are one stay under the lamps.
        A simulated rig can show the hand of `shown_as` instead, or a `fake` of it.
        """
        from palmlab.demo.simulated_operator import operator_for
        from palmlab.station.capture import capture
        from palmlab.station.operator import Unattended
        from palmlab.station.station import Station

        subject, hand, session = str(subject), parse_hand(hand), check_count(session, "The session")
        with Station(self._study) as station:
            operator = operator_for(station, Unattended(), shown_as, None, fake)
            captures = [
                capture(station, operator, subject, hand, session, monitor or Monitor(), _bands(bands_nm))
                for _ in range(check_count(count, "The count"))
            ]
        return [taken.record() for taken in captures]

    def bench(
        self,
        path: AnyPath,
        *,
        bands_nm: Sequence[float] | None = None,
        exposure_s: float | None = None,
        monitor: Monitor | None = None,
    ) -> list[Path]:
        """Sweep any object to a new file, and return the files. With `exposure_s`, no calibration is used."""
        from palmlab.station.bench import bench_sweep
        from palmlab.station.operator import Unattended
        from palmlab.station.station import Station

        with Station(self._study, real_time=False) as station:
            return bench_sweep(
                station, Unattended(), Path(path), monitor or Monitor(), _bands(bands_nm), exposure_s
            )

    def import_(
        self,
        source: AnyPath,
        *,
        roi: bool = False,
        pattern: str | None = None,
        relabel: bool = False,
        wavelengths_nm: Wavelengths | None = None,
        dataset: str | None = None,
        axes: str | None = None,
        monitor: Monitor | None = None,
    ) -> "Import":
        """A manifest, or a folder with a name pattern. The result lists `failed` and `unmatched` files.

        Files are read as by `open_cube`, and `wavelengths_nm` also serves a pattern's `{band}`.
        """
        from palmlab.exchange.importing import find_samples, import_samples

        found = find_samples(Path(source), pattern, parse_options(wavelengths_nm, dataset, axes))
        return import_samples(self._study, found, monitor or Monitor(), cropped=roi, relabel=relabel)

    def identify(
        self,
        cube: AnyPath,
        *,
        roi: bool = False,
        wavelength_nm: float | None = None,
        false_match_rate: float | None = None,
    ) -> Answer:
        """Say whose palm a file shows. `wavelength_nm` is the band of a lone image."""
        from palmlab.analysis.identification import recognise_file

        return recognise_file(
            self._study,
            Path(cube),
            cropped=roi,
            wavelength_nm=wavelength_nm,
            false_match_rate=false_match_rate,
        )

    def verify(
        self,
        subject: str,
        hand: Hand | None,
        cube: AnyPath,
        *,
        roi: bool = False,
        wavelength_nm: float | None = None,
        false_match_rate: float | None = None,
    ) -> Answer:
        """Say whether a file shows this volunteer's palm."""
        from palmlab.analysis.identification import recognise_file

        return recognise_file(
            self._study,
            Path(cube),
            Claim(subject, hand and parse_hand(hand)),
            cropped=roi,
            wavelength_nm=wavelength_nm,
            false_match_rate=false_match_rate,
        )

    def suspects(self, *, monitor: Monitor | None = None) -> "list[Suspect]":
        """List what looks wrong, each with its `kind`, `subjects`, `reason` and `cubes` to correct."""
        from palmlab.analysis.suspects import find_suspects

        return list(find_suspects(self._study, monitor or Monitor()).suspects)

    def evaluate(
        self,
        matcher: str | Matcher = "code",
        *,
        cu: float | None = None,
        bands_nm: Sequence[float] | None = None,
        gallery_samples: int = 3,
        all_against_all: bool = False,
        probe_bands_nm: Sequence[float] | None = None,
        open_set: bool = False,
        false_match_rate: float | None = None,
        against: str | Matcher | None = None,
        units: str | None = None,
        report: AnyPath | None = None,
        scores: AnyPath | None = None,
        plots: AnyPath | None = None,
        overwrite: bool = False,
        monitor: Monitor | None = None,
    ) -> "StudyEvaluation":
        """Measure recognition. The result's `summary` is the command's JSON, and its `scores` are arrays.

        `matcher` and `against` are each an installed matcher's name, or a `Matcher`. `cu` replaces their own,
        if they have one. The other options are the command's. Raise `PalmlabError` if the study has too few
        samples, lacks a band or mixes units, or if a matcher fails.
        """
        from palmlab.analysis.evaluation import Protocol, evaluate_study

        return evaluate_study(
            self._study,
            monitor or Monitor(),
            matcher=matcher,
            cu=cu,
            bands_nm=_bands(bands_nm),
            protocol=Protocol(
                gallery_samples, all_against_all, _bands(probe_bands_nm), open_set, false_match_rate
            ),
            against=against,
            units=units,
            plots=_path(plots),
            report=_path(report),
            scores=_path(scores),
            overwrite=overwrite,
        )

    def bands(
        self,
        max_bands: int = 3,
        *,
        matcher: str | Matcher = "2dpca",
        cu: float | Sequence[float] = (0.85, 0.90, 0.95),
        only_nm: Sequence[float] | None = None,
        fwhm_nm: float | None = None,
        parts: AnyPath | None = None,
        budget: float | None = None,
        camera: AnyPath | None = None,
        snr: float | None = None,
        tolerance_nm: float | None = None,
        units: str | None = None,
        report: AnyPath | None = None,
        adopt: bool = False,
        monitor: Monitor | None = None,
    ) -> "BandResult":
        """Search every combination of up to `max_bands` bands, or with `fwhm_nm` or `parts` light sources.

        `matcher` is an installed matcher's name, or a `Matcher`; one that has no Cu is searched once. The
        other options are the command's. The result's `summary` is the command's JSON, and its `study` has the
        curves and maps as arrays. Raise `PalmlabError` if the study cannot be searched as asked, or the
        matcher fails.
        """
        from palmlab.analysis.band_study import run_band_study
        from palmlab.analysis.device import Lighting

        return run_band_study(
            self._study,
            monitor or Monitor(),
            matcher=matcher,
            cu=np.atleast_1d(cu).tolist(),
            max_bands=max_bands,
            only_nm=_bands(only_nm),
            lighting=Lighting.asked_for(
                fwhm_nm=fwhm_nm, parts=parts, camera=camera, snr=snr, budget=budget, tolerance_nm=tolerance_nm
            ),
            units=units,
            report=_path(report),
            adopt=adopt,
        )

    def adopt(
        self, bands_nm: Sequence[float] | None, *, check_fakes: bool | None = None
    ) -> tuple[float, ...]:
        """Identify by these bands from now on, or with None by the default ones. Return those adopted.

        A `check_fakes` of None leaves that check alone. Raise `PalmlabError` for a band the study lacks.
        """
        from palmlab.study.settings import adopt_bands

        return adopt_bands(self._study, _bands(bands_nm) or (), check_fakes).adopted_bands_nm


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def _bands(bands_nm: Sequence[float] | None) -> tuple[float, ...] | None:
    """Takes a list or an array, in any order."""
    if bands_nm is None:
        return None
    values = np.unique(np.asarray(bands_nm, float))
    if not (len(values) and np.isfinite(values).all()):
        raise InputError(f"{bands_nm!r} is not a list of wavelengths. Give at least one, in nm.")
    return band_keys(values)
