"""Any filter that takes its wavelength as text, driven from a profile."""

import threading
from collections.abc import Iterable, Mapping

from palmlab.core.errors import DeviceError, DeviceTimeout, InputError
from palmlab.devices import TunableFilter, Tuning
from palmlab_drivers.filters.profiles import Profile
from palmlab_drivers.filters.voltage_table import SAME_NM
from palmlab_drivers.transports.dialogue import Dialogue, Query, twice
from palmlab_drivers.transports.replies import Reply
from palmlab_drivers.transports.wire import Wire

_BUSY_POLL_S = 0.005


class TextFilter(TunableFilter):
    """`range_nm` narrows the range that the filter reports, and is needed if it reports none."""

    def __init__(
        self,
        wire: Wire,
        profile: Profile,
        settling_s: float,
        range_nm: tuple[float, float] | None = None,
        reads_temperature: bool = False,
    ) -> None:
        profile.check()
        self._wire = wire
        self._profile = profile
        self._reads_temperature = reads_temperature
        self._may_hold_error = True
        self._dialogue = Dialogue(wire, profile.syntax, (profile.barrier, profile.readback))
        self._dialogue.start(profile.setup, profile.setup_timeout_s)
        identity = self._ask(profile.identity_query, profile.identity_reply).text
        self.identity = identity.removeprefix(profile.identity_query).strip()
        self.range_nm = self._find_range(range_nm)
        self.settling_s = settling_s
        sent = profile.tune_command(self.range_nm[0]) + profile.barrier.command + 2 * profile.command_end
        self.wire_s = len(sent + profile.reply_end) * wire.timing.byte_s + wire.timing.command_gap_s

    def check_range(self, wavelengths_nm: Iterable[float]) -> None:
        wavelengths_nm, profile = list(wavelengths_nm), self._profile
        super().check_range(wavelengths_nm)
        for wavelength_nm in wavelengths_nm:
            sent_nm = round(wavelength_nm * profile.units_per_nm, profile.decimals) / profile.units_per_nm
            if abs(sent_nm - wavelength_nm) > profile.tolerance_nm:
                raise InputError(
                    f"The filter's profile rounds {wavelength_nm:g} nm to {sent_nm:g} nm.",
                    "Choose that wavelength, or raise decimals in [filter.profile].",
                )

    def start_tuning(self, wavelength_nm: float, cancel: threading.Event | None = None) -> Tuning:
        self.check_range([wavelength_nm])
        return twice(lambda: self._tune(wavelength_nm, cancel))

    def temperatures_c(self) -> Mapping[str, float]:
        if not self._reads_temperature:
            return {}
        query = Query(self._profile.temperature_query, (self._profile.temperature_reply,))
        return {"filter": self._dialogue.ask_briefly(query).numbers["c"]}

    def close(self) -> None:
        self._wire.close()

    def _ask(self, command: str, template: str) -> Reply:
        return twice(lambda: self._dialogue.ask(Query(command, (template,))))

    def _find_range(self, wanted_nm: tuple[float, float] | None) -> tuple[float, float]:
        profile = self._profile
        ranges = [wanted_nm] if wanted_nm else []
        if profile.range_query:
            own = self._ask(profile.range_query, profile.range_reply).numbers
            ranges.append((own["min"] / profile.units_per_nm, own["max"] / profile.units_per_nm))
        lows, highs = [low for low, _ in ranges], [high for _, high in ranges]
        if not ranges or max(lows) > min(highs):
            raise InputError(
                f"{self._wire.name} has no range to tune in.", "Set filter.range_nm from its manual."
            )
        return max(lows), min(highs)

    def _tune(self, wavelength_nm: float, cancel: threading.Event | None) -> Tuning:
        profile = self._profile
        commands = [profile.tune_command(wavelength_nm)]
        if self._may_hold_error and profile.clear_error:
            commands.insert(0, profile.clear_error)
        self._may_hold_error = True
        status = self._dialogue.ask(profile.barrier, commands, cancel)
        if profile.status_query:
            self._wait_until_ready(status, wavelength_nm, cancel)
        # The tune has been carried out by now, so the read-back costs no settling time.
        moving_since_s = self._wire.clock.now_s()
        reply = self._dialogue.ask(profile.readback, cancel=cancel)
        confirmed_nm = reply.numbers.get("nm", float("inf")) / profile.units_per_nm
        error_nm = abs(confirmed_nm - wavelength_nm)
        # A near miss is either the filter's own rounding, which repeats, or a damaged digit.
        if error_nm > profile.tolerance_nm or (
            error_nm > SAME_NM
            and self._dialogue.ask(profile.readback, cancel=cancel).numbers != reply.numbers
        ):
            raise DeviceError(
                f"{self._wire.name} did not confirm {wavelength_nm:g} nm: it reports {reply.text!r}.",
                "Check its cable, and that it can tune to that wavelength.",
            )
        self._may_hold_error = False
        return Tuning(confirmed_nm, moving_since_s)

    def _wait_until_ready(self, status: Reply, wavelength_nm: float, cancel: threading.Event | None) -> None:
        profile, clock, timeout_s = self._profile, self._wire.clock, self._wire.timing.timeout_s
        deadline_s = clock.now_s() + timeout_s
        while status.numbers["code"] in profile.status_busy:
            if clock.now_s() >= deadline_s:
                raise DeviceTimeout(
                    f"{self._wire.name} is still busy {timeout_s:g} s after tuning to {wavelength_nm:g} nm.",
                    "If it is that slow, raise filter.timeout_s.",
                )
            clock.wait_until(clock.now_s() + _BUSY_POLL_S, cancel)
            status = self._dialogue.ask(profile.barrier, cancel=cancel)
        if status.numbers["code"] != profile.status_ready:
            code = f"{status.numbers['code']:g}"
            meaning = profile.status_meanings.get(code, "look that up in its manual")
            raise DeviceError(
                f"{self._wire.name} did not confirm {wavelength_nm:g} nm: its status is {code} ({meaning})."
            )
