"""The cable to a simulated instrument, with everything that can go wrong on it."""

import random
from collections import deque
from dataclasses import dataclass

from palmlab.core.clock import Clock
from palmlab_simulators.firmware.base import Firmware

_POLL_S = 0.02


@dataclass(frozen=True)
class WireFaults:
    """The chance of each fault for every command and every reply. Bytes always keep their order."""

    lost: float = 0.0
    garbage: float = 0.0
    partial: float = 0.0
    late: float = 0.0
    late_s: float = 3.0  # The longest delay.
    unplug: float = 0.0  # A loose plug: the port dies, and can be opened again.


class Cable:
    """`faults` may be replaced at any time."""

    def __init__(
        self, firmware: Firmware, clock: Clock, faults: WireFaults | None = None, seed: int = 0
    ) -> None:
        self.firmware = firmware
        self.clock = clock
        self.faults = faults or WireFaults()
        self.plugged = True
        self.unpluggings = 0
        self._random = random.Random(seed)
        self._commands: deque[tuple[float, bytes]] = deque()
        self._replies: deque[tuple[float, bytes]] = deque()

    def unplug(self) -> None:
        """A port that is open now stays dead after `replug`, as a USB adapter's does."""
        self.plugged = False
        self.unpluggings += 1

    def replug(self) -> None:
        self.plugged = True

    def send(self, data: bytes) -> None:
        if self._happens(self.faults.unplug):
            self.unpluggings += 1
        else:
            self._carry(data, self._commands)
            self._run_firmware()

    def receive(self) -> bytes:
        self._run_firmware()
        return b"".join(self._arrived(self._replies))

    def next_arrival_s(self) -> float:
        return min((queue[0][0] for queue in (self._commands, self._replies) if queue), default=float("inf"))

    def _run_firmware(self) -> None:
        for command in self._arrived(self._commands):
            if reply := self.firmware.receive(command):
                self._carry(reply, self._replies)

    def _arrived(self, queue: deque[tuple[float, bytes]]) -> list[bytes]:
        arrived = []
        while queue and queue[0][0] <= self.clock.now_s():
            arrived.append(queue.popleft()[1])
        return arrived

    def _carry(self, data: bytes, queue: deque[tuple[float, bytes]]) -> None:
        faults, chance, now_s = self.faults, self._random, self.clock.now_s()
        if not data or self._happens(faults.lost):
            return
        if self._happens(faults.garbage):
            at = chance.randrange(len(data))
            noise = chance.choice([chance.randbytes(chance.randint(1, 8)), b"%d" % chance.randrange(10)])
            data = data[:at] + noise + data[at + chance.randint(0, 1) :]
        if self._happens(faults.partial):
            data = data[: chance.randrange(len(data))]
        if self._happens(faults.late):
            at = chance.choice([0, chance.randint(0, len(data))])
            queue.extend([(now_s, data[:at]), (now_s + chance.uniform(0, faults.late_s), data[at:])])
        else:
            queue.append((now_s, data))

    def _happens(self, chance: float) -> bool:
        return chance > 0 and self._random.random() < chance


class InProcessPort:
    """The computer's end of a cable, on the cable's own clock."""

    def __init__(self, cable: Cable) -> None:
        self._cable = cable
        self._unpluggings = cable.unpluggings
        self._open = True

    @property
    def alive(self) -> bool:
        return self._open and self._cable.plugged and self._cable.unpluggings == self._unpluggings

    def write(self, data: bytes) -> None:
        self._check()
        self._cable.send(data)

    def read(self) -> bytes:
        self._check()
        cable = self._cable
        if data := cable.receive():
            return data
        cable.clock.wait_until(min(cable.next_arrival_s(), cable.clock.now_s() + _POLL_S))
        return cable.receive()

    def close(self) -> None:
        self._open = False

    def _check(self) -> None:
        if not self.alive:
            raise OSError("the simulated cable is unplugged" if self._open else "the port is closed")
