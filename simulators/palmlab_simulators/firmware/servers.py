"""A simulated instrument behind a real pty or loopback socket, so that pyserial and PyVISA do the talking."""

import os
import select
import socket
import sys
import threading
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress

from palmlab.core.errors import InputError
from palmlab_simulators.firmware.cable import Cable, InProcessPort

_POLL_S = 0.01


class Server(ABC):
    """Serves until it is closed or its cable is unplugged. The cable must be on the real clock."""

    address: str

    def __init__(self, cable: Cable) -> None:
        self._cable = cable
        self._port = InProcessPort(cable)
        self._handles = ExitStack()
        self._listen()
        self._thread = threading.Thread(target=self._serve, name="simulated instrument", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._port.close()
        self._thread.join()

    def _serve(self) -> None:
        with self._handles, suppress(OSError):
            while self._port.alive:
                if data := self._read():
                    self._port.write(data)
                if reply := self._cable.receive():
                    self._write(reply)

    @abstractmethod
    def _listen(self) -> None: ...

    @abstractmethod
    def _read(self) -> bytes: ...

    @abstractmethod
    def _write(self, data: bytes) -> None: ...


class PtyServer(Server):
    _master: int

    def _listen(self) -> None:
        if sys.platform == "win32":
            raise InputError("Windows has no pty.", 'Set port = "simulated-socket" in the rig file.')
        else:  # noqa: RET506 (mypy skips a platform's branch only if it is written out)
            import tty

            self._master, slave = os.openpty()
            self._handles.callback(os.close, self._master)
            self._handles.callback(os.close, slave)
            tty.setraw(slave)
            os.set_blocking(self._master, False)
            self.address = os.ttyname(slave)

    def _read(self) -> bytes:
        return os.read(self._master, 4096) if select.select([self._master], [], [], _POLL_S)[0] else b""

    def _write(self, data: bytes) -> None:
        os.write(self._master, data)


class SocketServer(Server):
    """Takes one connection, from this computer only."""

    _connection: socket.socket | None = None

    def _listen(self) -> None:
        self._listener = self._handles.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address = f"TCPIP::127.0.0.1::{self._listener.getsockname()[1]}::SOCKET"

    def _read(self) -> bytes:
        if not select.select([self._connection or self._listener], [], [], _POLL_S)[0]:
            return b""
        if self._connection is None:
            self._connection = self._handles.enter_context(self._listener.accept()[0])
            self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return b""
        if data := self._connection.recv(4096):
            return data
        raise ConnectionResetError

    def _write(self, data: bytes) -> None:
        if self._connection:
            self._connection.sendall(data)
