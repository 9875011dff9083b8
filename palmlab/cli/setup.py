"""Commands that start a study and ready its rig."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from palmlab.cli.console import Bands, Console, Json, Overwrite, StudyArgument, bands_of, command
from palmlab.core.bands import describe_bands
from palmlab.core.errors import InputError

if TYPE_CHECKING:
    from palmlab.study.folder import StudyFolder
    from palmlab_calibration.calibration import Calibration

app = typer.Typer()


@app.command()
def gui(folder: Annotated[Path | None, typer.Argument(metavar="[STUDY]")] = None) -> None:
    """Open the operator's window."""
    with command("gui", False):
        from palmlab.gui.launch import launch

        launch(folder)


@app.command()
def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="By default, a new temporary one.")
    ] = None,
    window: Annotated[
        bool, typer.Option(help="Open the window afterwards, where there is a display.")
    ] = True,
    as_json: Json = False,
) -> None:
    """Run a small simulated study, from calibration to identification."""
    with command("demo", as_json) as console:
        from palmlab.demo.demo import run_demo
        from palmlab.gui.launch import launch, window_problem

        result = run_demo(folder, console.monitor, console.say)
        console.report(
            {**asdict(result), "simulated": True},
            f"{result.correct} of {result.trials} answers were right. The study is in {result.study}",
        )
        unseen = os.environ.get("QT_QPA_PLATFORM") in ("offscreen", "minimal")  # Nobody could close it.
        if window and not as_json and not unseen:
            if problem := window_problem():
                console.note(f"The window was not opened. {problem}")
            else:
                launch(result.study)


@app.command()
def init(
    folder: StudyArgument,
    rig: Annotated[
        str | None, typer.Option(metavar="sim|FILE", help="Without one, it only analyses.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a new study."""
    with command("init", as_json) as console:
        from palmlab.study.rig_file import create_study, rig_config

        study = create_study(folder, rig)
        console.report(
            {"study": study.folder, "simulated": rig is not None and rig_config(study).simulated},
            f"Made the study {study.folder}. Next: palmlab {'calibrate' if rig else 'import'}",
        )


@app.command()
def rig(
    folder: StudyArgument, source: Annotated[str, typer.Argument(metavar="sim|FILE")], as_json: Json = False
) -> None:
    """Give a study a rig, or another one."""
    with command("rig", as_json) as console:
        from palmlab.study.rig_file import set_rig

        study = console.study(folder)
        config = set_rig(study, source)
        console.report(
            {"rig": study.rig_file, "simulated": config.simulated}, f"The rig is in {study.rig_file}."
        )


@app.command()
def rig_examples(folder: Annotated[Path, typer.Argument(metavar="DIR")], as_json: Json = False) -> None:
    """Write an example rig file for each device."""
    with command("rig-examples", as_json) as console:
        from palmlab.study.rig_file import write_example_rigs

        paths = write_example_rigs(folder)
        console.report({"files": paths}, "\n".join(map(str, paths)))


@app.command()
def doctor(
    folder: StudyArgument,
    transcript: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save all that crosses the wire.")
    ] = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE.zip", help="Save a support bundle, with no palm or ID.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Test the rig and the disk, and give a remedy for each problem."""
    with command("doctor", as_json) as console:
        from palmlab.station.doctor import examine
        from palmlab.station.support import save_support_bundle

        study = console.study(folder)
        if bundle and transcript:
            raise InputError("A support bundle holds the transcript.", "Give only --bundle.")
        checks = save_support_bundle(study, bundle) if bundle else examine(study, transcript)
        for check in checks:
            console.say(
                f"{'ok  ' if check.ok else 'FAIL'}  {check.name}: {check.detail} {check.remedy}".rstrip()
            )
        failed = [check for check in checks if not check.ok]
        console.report({"ok": not failed, "checks": [asdict(check) for check in checks]})
        console.fail([f"{c.name}: {c.detail} {c.remedy}" if as_json else f"Failed: {c.name}" for c in failed])


@app.command()
def calibrate(
    folder: StudyArgument,
    step: Annotated[
        Literal["white", "panel", "dark", "wavelengths"] | None,
        typer.Option(help="What is in view now, in this order."),
    ] = None,
    bands: Bands = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="WHAT",
            help="For wavelengths: hand (the default), mercury, or a standard's peaks or spectrum file.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Find each band's exposure and take the references, or check the wavelengths."""
    bands_nm = bands_of(bands)
    step = step or (None if against is None else "wavelengths")
    if (step == "wavelengths" and bands_nm) or (step != "wavelengths" and against is not None):
        raise typer.BadParameter(
            "The wavelengths are checked in a step of their own, in every calibrated band."
        )
    with command("calibrate", as_json) as console:
        from palmlab.cli.operator import real_operator
        from palmlab.demo.simulated_operator import operator_for
        from palmlab.station import calibrate as calibrating
        from palmlab.station.axis_check import check_axis
        from palmlab.station.operator import INSTRUCTIONS
        from palmlab.station.station import Station
        from palmlab_calibration.standards import parse_standard

        standard = None if against is None else parse_standard(against)
        with Station(console.study(folder), real_time=False) as station:
            operator = operator_for(station, real_operator(console, station))
            if step == "wavelengths":
                checked = check_axis(station, operator, console.monitor, standard)
                _report_wavelengths(console, station.study, checked)
                return
            calibration = calibrating.calibrate(station, operator, console.monitor, step, bands_nm)
        if calibration is None:
            panel = f"{INSTRUCTIONS['panel']} Run --step panel, so that the light can be watched.\n"
            dark = f"{INSTRUCTIONS['dark']} Then run --step dark."
            console.report({"next_step": "dark"}, panel * (step == "white") + dark)
            return
        plot = calibrating.plot_path(station.study, calibration)
        exposures_ms = [1e3 * exposure_s for exposure_s in calibration.exposures_s]
        console.report(
            {
                "calibration": calibration.id,
                "wavelengths_nm": list(map(float, calibration.wavelengths_nm)),
                "exposures_s": list(map(float, calibration.exposures_s)),
                "signal_to_noise": list(map(float, calibration.signal_to_noise)),
                "settling_s": calibration.settling_s,
                "step_settling_s": calibration.step_settling_s,
                "overlap": calibration.overlap,
                "panel": calibration.references.panel is not None,
                "bad_pixels": len(calibration.references.bad_pixels),
                "plot": plot,
                "simulated": calibration.simulated,
            },
            f"Calibrated {describe_bands(list(calibration.wavelengths_nm))}: exposures "
            f"{min(exposures_ms):.3g}-{max(exposures_ms):.3g} ms, "
            f"settling up to {1e3 * calibration.settling_s:.0f} ms, "
            f"tuning during readout {'on' if calibration.overlap else 'off'}, "
            f"{len(calibration.references.bad_pixels)} bad pixels.\n"
            f"Signal-to-noise plot: {plot}\n"
            + "No panel was taken, so the light cannot be watched.\n" * (calibration.references.panel is None)
            + "To check the filter against your hand, uncover the lens and run --step wavelengths.",
        )


@app.command()
def bench(
    folder: StudyArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new .h5, .hdr or .ome.tif file.")],
    bands: Bands = None,
    exposure_ms: Annotated[
        float | None, typer.Option(help="One exposure for every band, in place of the calibration.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Sweep any object to a file, with no volunteer. It can never join a study."""
    bands_nm = bands_of(bands)
    with command("bench", as_json) as console:
        from palmlab.cli.operator import real_operator
        from palmlab.station.bench import bench_sweep
        from palmlab.station.station import Station

        with Station(console.study(folder), real_time=False) as station:
            exposure_s = None if exposure_ms is None else exposure_ms / 1e3
            operator = real_operator(console, station, "object")
            files = bench_sweep(
                station, operator, file, console.monitor, bands_nm, exposure_s, overwrite=overwrite
            )
            console.report({"files": files, "simulated": station.config.simulated}, f"Saved {file}.")


def _report_wavelengths(console: Console, study: "StudyFolder", calibration: "Calibration") -> None:
    from palmlab.station.axis_check import axis_plot_path
    from palmlab_calibration.calibration import FIX_FILTER

    check, plot = calibration.axis, axis_plot_path(study, calibration)
    assert check
    console.report(
        {
            "calibration": calibration.id,
            "ok": not check.problem,
            "wavelength_error_nm": check.worst_nm,
            "features_nm": check.features_nm,
            "errors_nm": check.errors_nm,
            "plot": plot,
            "simulated": calibration.simulated,
        },
        f"{'' if check.problem else 'The wavelengths are right. '}{check.finding}\nPlot: {plot}",
    )
    console.fail([f"{check.problem} {FIX_FILTER}"] if check.problem else [])
