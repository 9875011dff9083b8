"""Checking the filter's wavelengths against a standard, a fluorescent lamp or the operator's hand."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from palmlab.core.cube import Cube
from palmlab.core.errors import CalibrationError
from palmlab.core.monitor import Monitor
from palmlab.core.records import utc_now
from palmlab.recognition.quality import assess
from palmlab.recognition.skin_model import skin_prior
from palmlab.station.calibrate import on_target
from palmlab.station.capture import sweep_to_cube
from palmlab.station.operator import Operator
from palmlab.station.station import Station
from palmlab.storage.atomic import sha256_of
from palmlab.study.folder import StudyFolder
from palmlab_calibration.axis_scan import check_against
from palmlab_calibration.calibration import AxisCheck, Calibration
from palmlab_calibration.files import save_axis_check
from palmlab_calibration.standards import Standard

_OPERATOR = "operator?"  # Whose hand a simulated rig shows. No volunteer can have this ID.


def check_axis(
    station: Station, operator: Operator, monitor: Monitor, standard: Standard | None
) -> Calibration:
    """Check the newest calibration against the standard in view, or with None against a hand.

    Return the calibration with its `axis`. One that has a problem refuses captures until a check passes.
    Nothing of the hand is stored but its mean spectrum. Raise `CalibrationError` if there is no fresh
    calibration, or what is in view cannot tell.
    """
    from palmlab.reports.calibration_plots import plot_axis_check

    calibration = station.run(lambda rig: station.fresh_calibration(rig, even_if_wrong=True))
    if standard:
        check = on_target(
            station, standard, lambda rig: check_against(standard, rig.devices, calibration, monitor), monitor
        )
    else:
        whose, plan = (_OPERATOR, None, 1), calibration.plan()
        check = _judge_hand(
            sweep_to_cube(
                station, operator, whose, plan, calibration, monitor, during=lambda rig: rig.calibrating(None)
            )
        )
    study, outcome = station.study, f"{calibration.id}: {check.problem or check.finding}"
    saved = save_axis_check(study.calibration_path(calibration.id), check)
    station.calibration = calibration = replace(calibration, axis=check)
    study.registry.record_files({study.name_of(saved): sha256_of(saved)}, "calibration", outcome)
    plot_axis_check(calibration, plot := axis_plot_path(study, calibration))
    study.registry.record_files({study.name_of(plot): sha256_of(plot)})
    return calibration


def axis_plot_path(study: StudyFolder, calibration: Calibration) -> Path:
    """Return where the plot of a calibration's wavelength check is."""
    return study.calibration_path(calibration.id).with_suffix(".wavelengths.png")


def _judge_hand(cube: Cube) -> AxisCheck:
    assessment = assess(cube, None)
    rig, nm = assessment.rig, cube.wavelengths_nm
    shifts = [*rig.feature_shifts.items()]
    if rig.shift and not any(shift.error_nm is not None for _, shift in shifts):
        shifts = [(float(np.median(nm)), rig.shift)]
    errors = [(at_nm, shift.best_nm) for at_nm, shift in shifts if shift.error_nm is not None or shift.wrong]
    if not (errors or rig.filter_problem):
        raise CalibrationError(
            *assessment.problems[:1]
            or (
                "The wavelengths cannot be told from this hand in these bands.",
                "Calibrate more bands, try a paler hand, or check against a standard or a fluorescent lamp.",
            )
        )
    known, prior = np.isfinite(rig.spectrum), skin_prior()
    typical = np.exp(np.interp(nm[known], prior.wavelengths_nm, prior.curves[0]))
    cause = rig.filter_problem.cause if rig.filter_problem else ""
    return AxisCheck.of("a hand", utc_now(), cause, errors, nm[known], rig.spectrum[known], typical)
