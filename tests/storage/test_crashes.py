"""Real kills, and writes that the operating system really refuses."""

import errno
import os
import random
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from palmlab.core.errors import StorageError
from palmlab.storage.atomic import disk_errors, replacing
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab.storage.formats.saving import save_cube
from palmlab.storage.spool import SpoolWriter, read_spool
from palmlab.storage.tables import write_table
from tests.storage import samples
from tests.storage.killing import kill_and_check


@contextmanager
def disk_full_past(size_bytes):
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of a file")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("seed", range(2))
def test_a_kill_loses_no_acknowledged_frame(tmp_path, seed):
    kill_and_check(tmp_path, random.Random(seed).uniform(0, 0.1))


def test_a_disk_that_fills_during_a_sweep_keeps_the_frames_and_the_reason(tmp_path):
    path = tmp_path / "a.spool"
    with SpoolWriter(path, samples.INFO, samples.SHAPE, None) as writer:
        writer.append(samples.frame(0))
        with disk_full_past(path.stat().st_size + 7500):
            with pytest.raises(StorageError, match=r"a\.spool: the disk is full"):
                writer.append(samples.frame(1))
            writer.finish("failed", "No space.")
    with read_spool(path) as cube:
        assert (cube.info.ending, cube.info.ending_reason, cube.damaged_frames) == ("failed", "No space.", 0)
        assert np.array_equal(cube.array(), [samples.frame(0).counts])


def test_a_disk_that_is_full_at_the_header_leaves_no_spool(tmp_path):
    with disk_full_past(100), pytest.raises(StorageError, match="disk is full"):
        samples.write_spool(tmp_path / "a.spool")
    assert not list(tmp_path.iterdir())


def fail_commits_then_commit(folder):
    spool, path = samples.write_spool(folder / "a.spool"), folder / "a.h5"
    with read_spool(spool) as cube:
        write_cube(path, cube)
        size_bytes = path.stat().st_size
        path.unlink()
        for limit_bytes in [*range(0, size_bytes, 301), size_bytes - 1]:
            with disk_full_past(limit_bytes), pytest.raises(StorageError, match=r"a\.h5: the disk is full"):
                write_cube(path, cube)
            assert list(folder.iterdir()) == [spool]
        write_cube(path, cube)


def test_a_disk_that_fills_during_a_commit_keeps_the_spool_and_does_not_crash(tmp_path):
    pytest.importorskip("resource", reason="Windows cannot limit the size of a file")
    # In its own process: HDF5's crash after a failed write can come as late as the exit.
    script = f"from {__name__} import *; fail_commits_then_commit(Path(sys.argv[1]))"
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[2], capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    with CubeFile(tmp_path / "a.h5") as cube:
        assert cube.info.complete


@pytest.mark.parametrize("name", ["a.h5", "a.hdr", "a.ome.tif"])
def test_a_failed_export_leaves_the_earlier_one(tmp_path, name):
    before = {path: path.read_bytes() for path in save_cube(tmp_path / name, samples.cube())}
    with disk_full_past(4000), pytest.raises(StorageError, match="disk is full"):
        save_cube(tmp_path / name, samples.cube(np.float64))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["a.h5", "a.hdr", "a.ome.tif"])
def test_saving_to_a_vanished_disk(tmp_path, name):
    with pytest.raises(StorageError, match=r"gone.*still connected"):
        save_cube(tmp_path / "gone" / name, samples.cube())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not delete an open file")
def test_a_frame_is_not_acknowledged_into_a_vanished_folder(tmp_path):
    (folder := tmp_path / "study").mkdir()
    with SpoolWriter(folder / "a.spool", samples.INFO, samples.SHAPE, None) as writer:
        shutil.rmtree(folder)
        with pytest.raises(StorageError, match="still connected"):
            writer.append(samples.frame(0))


def test_a_sweep_needs_room_for_its_spool_and_its_cube(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=9_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(StorageError, match=r"too full: 13\.\d MB .* 9\.0 MB is free"):
        SpoolWriter(tmp_path / "a.spool", samples.INFO, (1000, 1000), None)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (errno.ENOSPC, "disk is full"),
        (errno.EROFS, "disk is read-only"),
        (errno.EACCES, "access is denied"),
        (errno.EIO, "disconnected"),
        (errno.EMFILE, os.strerror(errno.EMFILE)),
    ],
)
def test_disk_errors_name_file_and_cause(code, cause):
    with pytest.raises(StorageError, match=rf"x\.h5: .*{cause}"), disk_errors(Path("x.h5")):
        raise OSError(code, os.strerror(code))


def test_a_file_is_synced_before_it_gets_its_name(tmp_path, monkeypatch):
    path, named_at_sync = tmp_path / "a.csv", []
    monkeypatch.setattr(os, "fsync", lambda _: named_at_sync.append(path.exists()))
    write_table(path, ["a"], [])
    assert named_at_sync == ([False] if sys.platform == "win32" else [False, True])


def test_a_frame_is_synced_before_it_is_acknowledged(tmp_path, monkeypatch):
    path, sizes = tmp_path / "a.spool", []
    with SpoolWriter(path, samples.INFO, samples.SHAPE, None) as writer:
        monkeypatch.setattr(os, "fsync", lambda descriptor: sizes.append(os.fstat(descriptor).st_size))
        writer.append(samples.frame(0))
    assert sizes == [path.stat().st_size]


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a") as temporary:
        temporary.write_text("half", encoding="utf-8")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
