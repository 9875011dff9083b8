"""Another program holds a file: by a real handle on Windows, and elsewhere by the error that it causes."""

import errno
import os
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from palmlab.core.errors import StorageError
from palmlab.core.user_folders import user_folder
from palmlab.jobs.log import log_path
from palmlab.storage import atomic, slot_file
from palmlab.storage.slot_file import SlotFile, Slots


@pytest.fixture
def holding(monkeypatch):
    held = set()

    def unless_held(change):
        def call(*paths, **options):
            if held & {Path(path).name for path in paths}:
                raise PermissionError(errno.EACCES, "The file is being used by another process")
            return change(*paths, **options)

        return call

    if sys.platform != "win32":
        for name in ("replace", "unlink"):
            monkeypatch.setattr(os, name, unless_held(getattr(os, name)))

    @contextmanager
    def holding(path, for_s):
        def let_go():
            file.close()
            held.clear()

        held.add(path.name)
        with path.open("rb") as file:
            timer = threading.Timer(for_s, let_go)
            timer.start()
            try:
                yield
            finally:
                timer.cancel()
                let_go()

    return holding


def write(path, content):
    with atomic.replacing(path) as temporary:
        temporary.write_bytes(content)


def test_a_rename_and_a_delete_wait_for_the_other_program(holding, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    write(path := folder / "file", b"old")
    with holding(path, 0.1):
        write(path, b"new")
    assert path.read_bytes() == b"new"
    with holding(path, 0.1):
        atomic.remove(path)
    assert not list(folder.iterdir())
    write(path, b"again")
    with holding(path, 0.1):
        atomic.remove_tree(folder)
    assert not folder.exists()


def test_a_file_that_is_never_let_go_stays_whole(holding, tmp_path, monkeypatch):
    monkeypatch.setattr(atomic, "_HELD_FOR_S", 0.1)
    write(path := tmp_path / "file", b"old")
    with holding(path, 60), pytest.raises(StorageError, match="Close any program"):
        write(path, b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_cache_that_was_read_can_be_deleted(tmp_path, monkeypatch):
    if sys.platform != "win32":
        monkeypatch.setattr(slot_file, "_MAPS", False)
    file = SlotFile(tmp_path / "band.slots", np.dtype([("code", "u2", 3)]))
    slots = Slots(np.arange(1, 201), np.arange(1, 201, dtype="<u8"))
    file.write(slots, codes := np.arange(600, dtype="u2").reshape(200, 3))
    chosen = [199, *range(5, 150), 0]
    read = file.read(slots.pick(chosen))
    file.path.unlink()
    assert np.array_equal(read["code"], codes[chosen]) and read.flags.owndata


def test_the_tests_keep_out_of_the_users_own_folders(tmp_path_factory):
    for folder in (log_path(), user_folder("state"), user_folder("config")):
        assert folder.is_relative_to(tmp_path_factory.getbasetemp())
