"""The one owner of the lamps, and of the limit for a hand under them. The limit is no claim of safety."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from palmlab.core.clock import Clock
from palmlab.core.errors import DeviceError, HandError, InputError, PalmlabError
from palmlab.core.monitor import Monitor
from palmlab.rig.config import LampConfig
from palmlab.station.lamp_log import LampLog, Visit

LampState = Literal["off", "warming", "on", "unknown"]
SPARE_S = 1.0  # Kept back when a sweep is planned, for the moments before it starts.
_TICK_S = 0.02
_RETRY_S = 0.25
_GLOW_S = 0.3  # Until a filament glows, the picture is too dark to show a hand.
_SLOW_SWITCH_S = 0.5
_UNKNOWN = (
    "The lamps may be on: their supply has not confirmed. Keep hands clear, and switch them off by hand."
)
_OVERRUN = "Lift the hand now. It has passed this lab's limit of {:g} s under the lamps."


@dataclass(frozen=True)
class LampStatus:
    state: LampState  # Lamps that are switched by hand count as "on".
    hand_s: float  # How long this hand has been under them.
    alarm: str  # What somebody must act on at once.
    cut_off: str  # Why the guard put them out, until they are lit again.
    rest_s: float  # How much longer they must stay off.


class LampGuard:
    """Puts controlled lamps out at the limit, and raises the alarm for others, on a thread of its own.

    It fails safe: lit lamps are taken to be on a hand from the last moment at which none was known to be
    there. So a stalled camera or front end ends in a cut-off. Any thread may call any method.
    """

    def __init__(self, config: LampConfig, switch: Callable[[bool], None], log: LampLog) -> None:
        self.config, self._switch, self._log = config, switch, log
        self.on_alarm: Callable[[str], None] = lambda _: None  # Called every second while one lasts.
        self._supply, self._lock = threading.Lock(), threading.RLock()
        self._state: LampState = "unknown" if config.controlled else "on"
        self._switched_s = self._off_s = -math.inf
        self._failed = self._hand = self._vouched = self._overran = False
        self._since_s = self._placed_s = time.monotonic()
        self._earlier_s = 0.0  # Of this stay, before `_since_s`.
        self._visit: Visit | None = None
        self._cut_off = ""
        if config.controlled and (ago_s := log.since_cut_off_s()) < config.rest_s:
            self._cut_off, self._off_s = "The lamps were put out at this lab's limit.", self._since_s - ago_s
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="palmlab-lamps", daemon=True)
        self._thread.start()

    def status(self) -> LampStatus:
        """Return the state now, without waiting for the supply."""
        with self._lock:
            now_s, hand_s = time.monotonic(), self._hand_s()
            slow = self._supply.locked() and now_s - self._switched_s > _SLOW_SWITCH_S
            alarm = _UNKNOWN if self._failed or slow else ""
            if not self.config.controlled and hand_s > self.config.limit_s:
                alarm = _OVERRUN.format(self.config.limit_s)
            rest_s = max(self._off_s + self.config.rest_s - now_s, 0.0) if self._cut_off else 0.0
            return LampStatus(self._state, hand_s if self._hand else 0.0, alarm, self._cut_off, rest_s)

    def switch_on(self, clock: Clock, monitor: Monitor) -> None:
        """Light controlled lamps, and wait until they are warm on the rig's `clock`.

        Raise `InputError` while they must rest. After any error or a cancel, they are switched off.
        """
        if (status := self.status()).state == "on":
            return
        if status.rest_s:
            raise InputError(
                f"{status.cut_off} They stay off for {math.ceil(status.rest_s)} s more.", "Let the hand cool."
            )
        monitor.check()
        try:
            self._set(True)
            start_s, wait_s = clock.now_s(), self.config.wait_after_switching_on_s
            while self._state == "warming" and (done_s := clock.now_s() - start_s) < wait_s:
                monitor.report("The lamps are warming up: keep hands clear", int(done_s), math.ceil(wait_s))
                clock.wait_until(start_s + min(done_s + 0.1, wait_s + 1e-6), monitor.cancel)
            with self._lock:
                if self._state == "warming":
                    self._state = "on"
            self.require_on()
        except BaseException:
            with suppress(PalmlabError):  # The state says so, and the guard goes on trying.
                self.switch_off()
            raise

    def switch_off(self) -> None:
        """Put controlled lamps out. Raise unless the supply confirms, and go on trying until it does."""
        if self.config.controlled:
            self._set(False)

    def require_on(self) -> None:
        """Raise `DeviceError`, with the reason, if the lamps have gone out."""
        if (status := self.status()).state != "on":
            raise DeviceError(status.cut_off or status.alarm or "The lamps were switched off.")

    def require_time_for(self, sweep_s: float) -> None:
        """Raise `InputError` if a sweep that starts now would take the hand past the limit."""
        limit_s, hand_s = self.config.limit_s, self.status().hand_s
        if sweep_s > limit_s:
            raise InputError(
                f"The sweep takes {sweep_s:.1f} s, and this lab's limit under the lamps is {limit_s:g} s.",
                "Capture fewer bands, or have the lab review limit_s in the rig file.",
            )
        if hand_s + sweep_s > limit_s:
            raise HandError(
                f"The hand has been under the lamps for {hand_s:.0f} s, and a sweep of {sweep_s:.0f} s "
                f"would pass this lab's limit of {limit_s:g} s.",
                "Lift the hand and let it cool, then capture.",
            )

    def hand_placed(self) -> None:
        """Note that a hand is there. One that was there already keeps its time."""
        with self._lock:
            if not self._vouched:
                self._placed_s = time.monotonic()
                if not (self._hand or self.config.controlled):
                    self._since_s = self._placed_s
                self._hand = True

    def hand_gone(self, seen_s: float) -> None:
        """Note that no hand was there at that `time.monotonic()`. A picture taken in the dark is ignored."""
        with self._lock:
            lit = self._state in ("warming", "on") and seen_s >= self._switched_s + _GLOW_S
            if lit and seen_s >= self._placed_s:
                self._end_stay(seen_s)

    def vouch(self, clear: bool) -> None:
        """Take an operator's word that no hand is there, or stop taking it."""
        with self._lock:
            if clear or self._vouched:
                self._end_stay(time.monotonic())
            self._vouched = clear

    def seat(self, visit: Visit | None) -> None:
        """Say to whose visit the time under the lamps belongs from now on."""
        with self._lock:
            if visit != self._visit:
                if self._visit and self._hand:
                    self._bank(time.monotonic())
                self._visit = visit

    def close(self) -> None:
        """Stop guarding. Raise if lamps that may have been lit are not confirmed off."""
        try:
            if self._switched_s > -math.inf:
                self.switch_off()
        finally:
            self._closed.set()
            self._thread.join()
            self.vouch(True)

    def _hand_s(self) -> float:
        lit = self._state != "off" and (self._switched_s > -math.inf or not self.config.controlled)
        running = lit and (self._hand or (self.config.controlled and not self._vouched))
        return self._earlier_s + running * (time.monotonic() - self._since_s)

    def _bank(self, until_s: float) -> None:
        if self._hand and self._state != "off" and until_s > self._since_s:
            self._earlier_s += until_s - self._since_s
            self._log.time_under_lamps(self._visit, until_s - self._since_s)
        self._since_s = max(self._since_s, until_s)

    def _end_stay(self, gone_s: float) -> None:
        self._bank(gone_s)
        if self._overran:
            self._log.overrun_ended(self._visit, self._earlier_s)
        self._hand, self._overran, self._earlier_s = False, False, 0.0

    def _set(self, on: bool) -> None:
        with self._supply:
            with self._lock:
                if self._state == "off" and not on:
                    return
                now_s = time.monotonic()
                if self._state == "off" or self._switched_s == -math.inf:
                    if now_s - self._off_s >= self.config.rest_s:  # A short break is no rest.
                        self._earlier_s = 0.0
                    self._since_s = now_s
                if on:
                    self._cut_off = ""
                self._state, self._switched_s = "unknown", now_s
            try:
                self._switch(on)
            except BaseException:
                self._failed = True
                raise
            with self._lock:
                self._switched_s, self._failed = time.monotonic(), False
                if not on:
                    self._bank(self._switched_s)
                    self._off_s = self._switched_s
                self._state = "warming" if on else "off"

    def _watch(self) -> None:
        alarmed_s = -math.inf
        while not self._closed.wait(_TICK_S):
            with self._lock:
                over = self._state != "off" and self._hand_s() > self.config.limit_s
                cut = over and self.config.controlled and self._state != "unknown"
                if cut:
                    why = "a hand had been" if self._hand else "a hand may have been, unseen,"
                    self._cut_off = (
                        f"The lamps were put out: {why} under them for this lab's limit of "
                        f"{self.config.limit_s:g} s."
                    )
                    self._off_s = time.monotonic()
                    self._log.cut_off(self._visit, self._cut_off)
                elif (
                    over and self._hand and not self._overran and (self._failed or not self.config.controlled)
                ):
                    self._overran = True
                    self._log.overrun(self._visit)
            if cut or (self._failed and time.monotonic() - self._switched_s > _RETRY_S):
                with suppress(Exception):  # The state says so, and the next turn tries again.
                    self.switch_off()
            if (alarm := self.status().alarm) and time.monotonic() - alarmed_s >= 1:
                alarmed_s = time.monotonic()
                with suppress(Exception):  # A broken display must not end the watch.
                    self.on_alarm(alarm)
