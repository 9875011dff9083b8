"""Testing a rig device by device, to report every problem at once."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from palmlab.core.clock import RealClock
from palmlab.core.errors import PalmlabError
from palmlab.rig.config import RigConfig, load_rig_file
from palmlab.rig.connecting import Connector
from palmlab.rig.holding import hold_devices
from palmlab.rig.simulation import simulate
from palmlab.rig.transcript import transcribing
from palmlab_drivers.transports.ports import serial_ports

_TEST_EXPOSURE_S = 0.01


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    remedy: str = ""


def check_rig(rig_file: Path, transcript: Path | None = None) -> list[Check]:
    """This tunes the filter and takes two frames. It switches a controlled lamp off, and never on."""
    with transcribing(transcript) as record:
        checks = []
        for check in _checks(rig_file, record):
            checks.append(check)
            if record:
                record(f"{'ok' if check.ok else 'FAILED'} {check.name}: {check.detail} {check.remedy}")
        return checks


def _checks(rig_file: Path, record: Callable[[str], None] | None) -> Iterator[Check]:
    yield _run("serial ports", _list_ports)
    try:
        config = load_rig_file(rig_file)
    except PalmlabError as error:
        yield from (_failure("rig file", mistake) for mistake in str(error).splitlines())
        return
    yield Check("rig file", True, _describe(config))
    with ExitStack() as held:
        try:
            hold_devices(config, held)
        except PalmlabError as error:
            yield _failure("rig is free", str(error))
            return
        clock = RealClock()
        connector = Connector(config, clock, simulate(config, clock), record)
        yield _run("lamp", lambda stack: _test_lamp(connector, stack), config.lamp.simulated)
        yield _run("filter", lambda stack: _test_filter(connector, stack), config.filter.simulated)
        yield _run("camera", lambda stack: _test_camera(connector, stack), not config.camera.is_real)


def _run(name: str, test: Callable[[ExitStack], str], simulated: bool = False) -> Check:
    try:
        with ExitStack() as stack:
            return Check(name, True, ("Simulated. " if simulated else "") + test(stack))
    except PalmlabError as error:
        return _failure(name, str(error))
    # A maker's library may raise anything, and the other devices are still to be tested.
    except Exception as error:
        remedy = "Run doctor with --transcript, and report this with that file."
        return Check(name, False, f"{type(error).__name__}: {error}", remedy)


def _failure(name: str, message: str) -> Check:
    """An error's message gives the cause, and ends with the remedy."""
    cause, stop, remedy = message.rpartition(". ")
    return Check(name, False, cause + ".", remedy) if stop else Check(name, False, message, "Correct that.")


def _describe(config: RigConfig) -> str:
    bands_nm = config.bands_nm
    described = f"{len(bands_nm)} bands from {bands_nm[0]:g} to {bands_nm[-1]:g} nm."
    return f"Simulated rig. {described}" if config.simulated else described


def _list_ports(_: ExitStack) -> str:
    return ", ".join(f"{name} ({what})" for name, what in serial_ports().items()) or "None found."


def _test_lamp(connector: Connector, stack: ExitStack) -> str:
    lamp = connector.open_lamp(stack)
    state = (
        f"{lamp.identity} confirms that the lamps are off." if lamp else "The operator switches the lamps."
    )
    return f"{state} The limit for a hand is {connector.config.lamp.limit_s:g} s."


def _test_filter(connector: Connector, stack: ExitStack) -> str:
    tunable, bands_nm, clock = connector.open_filter(stack), connector.config.bands_nm, connector.clock
    tunable.check_range(bands_nm)
    started_s = clock.now_s()
    last_nm, first_nm = (tunable.start_tuning(nm).wavelength_nm for nm in (bands_nm[-1], bands_nm[0]))
    tune_ms = (clock.now_s() - started_s) / 2 * 1e3
    confirmed = f"{tunable.identity} confirmed {first_nm:g} and {last_nm:g} nm, in {tune_ms:.0f} ms each."
    return confirmed + "".join(f" It is at {c:.1f} °C." for c in tunable.temperatures_c().values())


def _test_camera(connector: Connector, stack: ExitStack) -> str:
    camera = connector.open_camera(stack)
    shortest_s, longest_s = camera.exposure_range_s
    for _ in range(2):  # The second shows whether it sends the same frame again.
        camera.start_exposure(min(max(_TEST_EXPOSURE_S, shortest_s), longest_s))
        counts = camera.read_frame()
    temperatures = "".join(f" {name} is at {c:g} °C." for name, c in camera.temperatures_c().items())
    return (
        f"{camera.identity} gave frames of {counts.shape[1]}x{counts.shape[0]} pixels, with counts from "
        f"{counts.min()} to {counts.max()} of {camera.full_scale_counts}.{temperatures}"
    )
