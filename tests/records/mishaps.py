"""Kills and full disks at any moment of a command that runs in this process, and damage to files."""

import errno
import io
import json
import os
import shutil
import sys
import threading
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import typer

from palmlab.cli.main import app

_CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.truncate")
_WRITING = os.O_WRONLY | os.O_RDWR
_watchers = []


@cache
def commands():
    sys.addaudithook(_on_event)  # It cannot be removed, so it does nothing while nobody watches.
    return typer.main.get_command(app)


def run(*arguments):
    """Return a command's exit status, JSON and messages."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = commands().main([*map(str, arguments), "--json"], standalone_mode=False) or 0
    assert "fault of its own" not in err.getvalue(), err.getvalue()
    return SimpleNamespace(ok=status == 0, json=json.loads(out.getvalue()), err=err.getvalue())


def _on_event(event, arguments):
    if _watchers and (event in _CHANGES or (event == "open" and arguments[2] & _WRITING)):
        _watchers[-1](arguments[0])


@contextmanager
def _at_change(root, number, strike):
    """Call `strike` before that change to a file below `root`. Yields a record of whether it did."""
    state, lock = SimpleNamespace(changes=0, struck=False), threading.RLock()

    def watch(path):
        with lock:
            if not state.struck and (isinstance(path, int) or str(path).startswith(str(root))):
                state.changes += 1
                if state.changes > number:
                    state.struck = True
                    strike()

    commands()
    _watchers.append(watch)
    try:
        with patch("os.fsync", watch):  # Only a power cut would show the difference, and it is slow.
            yield state
    finally:
        _watchers.pop()


@contextmanager
def killed(root, number):
    """Leave `root` as it was before that change: no handler and no buffer gets to finish its work."""
    frozen = root.with_name("frozen")
    with _at_change(root, number, lambda: copy_folder(root, frozen)) as state:
        yield state
    if state.struck:
        copy_folder(frozen, root)


@contextmanager
def disk_full(root, number, room_bytes, *, admitted):
    """From that change on, no file can grow past `room_bytes`. If `admitted`, the disk says so."""
    usage = shutil.disk_usage

    def full_sync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def strike():
        if admitted:
            shutil.disk_usage = lambda _: SimpleNamespace(free=room_bytes)
        if sys.platform == "win32":
            os.fsync = full_sync
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, limits[1]))

    if sys.platform != "win32":
        import resource

        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with _at_change(root, number, strike) as state:
            yield state
    finally:
        shutil.disk_usage = usage
        if sys.platform != "win32":
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def undisturbed(root):
    return _at_change(root, sys.maxsize, None)


def read_folder(folder):
    """Return every file's bytes by its name. In text, because pathlib would take most of the time."""
    found, top = {}, str(folder)
    for inner, _, names in os.walk(top):
        for path in (f"{inner}/{name}" for name in names):
            # Another thread's file, or a lock on Windows.
            with suppress(FileNotFoundError, PermissionError), io.FileIO(path) as file:
                found[path[len(top) + 1 :].replace(os.sep, "/")] = file.readall()
    return found


def copy_folder(source, dest):
    """Make `dest` the same as `source`. Only what differs is written, since most files stay."""
    wanted, there = read_folder(source), read_folder(dest)
    folders = [folder[len(str(source)) + 1 :] for folder, _, _ in os.walk(source)]
    for name in (name for name, content in there.items() if wanted.get(name) != content):
        Path(dest, name).unlink()
    for folder, _, _ in os.walk(dest, topdown=False):
        if folder[len(str(dest)) + 1 :] not in folders:
            shutil.rmtree(folder)
    for folder in folders:
        Path(dest, folder).mkdir(parents=True, exist_ok=True)
    for name in (name for name, content in wanted.items() if there.get(name) != content):
        with io.FileIO(f"{dest}/{name}", "w") as file:
            file.write(wanted[name])
    return dest


def flip(path, bit):
    content = bytearray(path.read_bytes())
    content[bit // 8 % len(content)] ^= 1 << bit % 8
    path.write_bytes(content)


def truncate(path, share):
    os.truncate(path, int(path.stat().st_size * share))
