"""Testing a rig device by device, to report every problem at once."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from palmlab.core.arrays import Counts
from palmlab.core.bands import describe_bands
from palmlab.core.clock import RealClock
from palmlab.core.errors import DeviceError, PalmlabError
from palmlab.rig.config import RigConfig, parse_rig
from palmlab.rig.config_errors import RigFileError
from palmlab.rig.connecting import Connector
from palmlab.rig.device_locks import hold_devices
from palmlab.rig.simulation import simulate
from palmlab.rig.transcript import transcribing
from palmlab.rig.typed_toml import TypedToml, read_toml
from palmlab_drivers.cameras.sen_cam import FREE_RUNNING, SINGLE_EXPOSURE
from palmlab_drivers.cameras.sensicam import Sensicam
from palmlab_drivers.transports.ports import list_ports
from palmlab_drivers.transports.wire import Record

DeviceName = Literal["lamp", "filter", "camera"]
Show = Callable[[Counts, int], object]  # Takes a frame and its full scale.
DEVICES: tuple[DeviceName, ...] = ("lamp", "filter", "camera")
_TEST_EXPOSURE_S = 0.01
_NEVER_OPENED = {
    "filter": {"driver": "d30x0", "port": "simulated"},
    "camera": {"driver": "sensicam", "simulated": True},
}


@dataclass(frozen=True)
class Check:
    """What testing one part found."""

    name: str
    ok: bool
    detail: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{'ok' if self.ok else 'FAILED'} {self.name}: {self.detail} {self.remedy}".strip()


def check_rig(rig_file: Path, transcript: Path | None = None) -> list[Check]:
    """Return a check for each part. It tunes, takes frames, and switches a supply off, never on."""
    with transcribing(transcript) as record:
        return check_toml(partial(read_toml, rig_file), rig_file, record)


def check_toml(read: Callable[[], TypedToml], rig_file: Path, record: Record | None) -> list[Check]:
    """As `check_rig`, for whatever `read` gives. Its paths are relative to `rig_file`."""
    checks = []
    for check in _checks(read, rig_file, record):
        checks.append(check)
        if record:
            record(str(check))
    return checks


def table_alone(name: str, toml: TypedToml, rig_file: Path) -> RigConfig:
    """Return a rig with only this table, so that mistakes in others do not count. Raise as `parse_rig`."""
    wanted = ("version", "simulator", name, *(["sweep"] if name == "filter" else []))
    others = {key: table for key, table in _NEVER_OPENED.items() if key != name}
    values = others | {key: toml.values[key] for key in wanted if key in toml.values}
    return parse_rig(replace(toml, values=values), rig_file)


def check_device(
    name: DeviceName, config: RigConfig, record: Record | None = None, show: Show = lambda *_: None
) -> Check:
    """Open and test the one device that `table_alone` left in `config`. A camera gives `show` a frame."""

    def test(stack: ExitStack) -> str:
        hold_devices(config, stack)
        clock = RealClock()
        connector = Connector(config, clock, simulate(config, clock), record)
        if name == "camera":
            return _test_camera(connector, stack, show)
        return (_test_lamp if name == "lamp" else _test_filter)(connector, stack)

    return _run(name, test)


def _checks(read: Callable[[], TypedToml], rig_file: Path, record: Record | None) -> Iterator[Check]:
    yield _run("serial ports", _list_ports)
    toml = None
    try:
        toml = read()
        yield Check("rig file", True, _describe(parse_rig(toml, rig_file)))
    except PalmlabError as error:
        mistakes = error.mistakes if isinstance(error, RigFileError) else [error]
        yield from (_failure("rig file", mistake) for mistake in mistakes)
    if not toml:
        return
    for name in DEVICES:
        try:
            config = table_alone(name, toml, rig_file)
        except PalmlabError:  # Reported above.
            continue
        yield check_device(name, config, record)


def _run(name: str, test: Callable[[ExitStack], str]) -> Check:
    try:
        with ExitStack() as stack:
            return Check(name, True, test(stack))
    except PalmlabError as error:
        return _failure(name, error)
    # A maker's library may raise anything, and the other devices are still to be tested.
    except Exception as error:
        return Check(name, False, f"{type(error).__name__}: {error}", "Report this, with a transcript.")


def _failure(name: str, error: PalmlabError) -> Check:
    return Check(name, False, error.cause, error.remedy or "Correct that.")


def _describe(config: RigConfig) -> str:
    return f"{'Simulated rig. ' * config.simulated}{describe_bands(config.bands_nm)}."


def _list_ports(_: ExitStack) -> str:
    return ", ".join(f"{name} ({what})" for name, what in list_ports().items()) or "None found."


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


def _test_camera(connector: Connector, stack: ExitStack, show: Show) -> str:
    camera = connector.open_camera(stack)
    shortest_s, longest_s = camera.exposure_range_s
    exposure_s = min(max(_TEST_EXPOSURE_S, shortest_s), longest_s)
    run_modes = _test_run_modes(camera, exposure_s) if isinstance(camera, Sensicam) else ""
    for _ in range(2):  # The second shows whether it sends the same frame again.
        camera.start_exposure(exposure_s)
        counts = camera.read_frame()
    show(counts, camera.full_scale_counts)
    temperatures = "".join(
        f" Its {name.removeprefix('camera_').replace('ccd', 'sensor')}: {c:g} °C."
        for name, c in camera.temperatures_c().items()
    )
    return (
        f"{camera.identity} gave frames of {counts.shape[1]}x{counts.shape[0]} pixels, with counts from "
        f"{counts.min()} to {counts.max()} of {camera.full_scale_counts}.{temperatures}{run_modes}"
    )


def _test_run_modes(camera: Sensicam, exposure_s: float) -> str:
    own, other = (FREE_RUNNING, SINGLE_EXPOSURE) if camera.free_running else (SINGLE_EXPOSURE, FREE_RUNNING)
    own_fault, other_fault = (camera.run_mode_fault(mode, exposure_s) for mode in (own, other))
    if own_fault and not other_fault:
        raise DeviceError(
            f"Run mode {own} failed, and {other} works. {own_fault.cause}",
            f"Test again. If that repeats, set run_mode = {other} under [camera].",
        )
    if own_fault:
        raise own_fault
    if other_fault:
        return f" Run mode {own} works, and {other} does not. {other_fault.cause}"
    return " Run modes 0 and 4 both work" + ("; run_mode = 4 sweeps faster." if camera.free_running else ".")
