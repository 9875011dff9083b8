import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.core.errors import InputError, PalmlabError, StorageError
from palmlab.storage.spool import SpoolWriter, TornSpoolError, read_spool
from tests.storage import samples
from tests.storage.samples import INFO, SHAPE, flipped, frame, write_spool

# The small spool: a block of header, one for the ending, and two for each frame.
BLOCK = 4096
FRAME_BYTES = SHAPE[0] * SHAPE[1] * 2


def pixels_at(index):
    return (3 + 2 * index) * BLOCK


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return write_spool(tmp_path_factory.mktemp("spool") / "whole.spool", 3, "completed")


def reread(whole, content):
    (path := whole.with_name("changed.spool")).write_bytes(content)
    return read_spool(path)


def test_a_spool_gives_back_all_that_it_took(whole):
    with read_spool(whole) as cube:
        assert cube.info == INFO
        assert np.array_equal(cube.array(), [frame(index).counts for index in range(3)])
        assert cube.wavelengths_nm.tolist() == [420, 700.1, 1100]
        assert cube.exposures_s.tolist() == [0.25, 1 / 30, 1.5]
        assert cube.times_s.tolist() == [0, 0.125, 0.25]
        assert cube.temperatures_c == ({"ccd": -12}, {"ccd": -11}, {"ccd": -10})
        assert np.array_equal(cube.references.white, samples.references().white)


@pytest.mark.parametrize(
    ("frames", "recorded", "ending"),
    [
        (3, None, "completed"),
        (3, "cancelled", "completed"),
        (2, "completed", "interrupted"),
        (2, "cancelled", "cancelled"),
        (1, None, "interrupted"),
        (0, "failed", "failed"),
    ],
)
def test_only_a_spool_with_every_frame_is_complete(tmp_path, frames, recorded, ending):
    with read_spool(write_spool(tmp_path / "a.spool", frames, recorded, "😀\n" * 5000)) as cube:
        assert (cube.info.ending, cube.shape, len(cube.references.dark)) == (ending, (frames, *SHAPE), frames)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wavelength_nm": 420.6}, "where the plan has 420 nm"),
        ({"wavelength_nm": float("nan")}, "where the plan has 420 nm"),
        ({"counts": np.zeros(SHAPE[::-1], np.uint16)}, r"not \(20, 24\) uint16"),
        ({"counts": np.zeros(SHAPE, np.float32)}, "float32"),
        ({"exposure_s": float("nan")}, "no finite exposure"),
    ],
)
def test_a_frame_that_is_not_the_next_is_refused(tmp_path, change, message):
    with SpoolWriter(tmp_path / "a.spool", INFO, SHAPE, None) as writer:
        with pytest.raises(StorageError, match=message):
            writer.append(replace(frame(0), **change))
        writer.append(replace(frame(0), wavelength_nm=420.5))
    with read_spool(tmp_path / "a.spool") as cube:
        assert cube.wavelengths_nm.tolist() == [420.5]


def test_a_frame_past_the_plan_is_refused(tmp_path):
    with SpoolWriter(tmp_path / "a.spool", replace(INFO, plan=INFO.plan[:1]), SHAPE, None) as writer:
        writer.append(frame(0))
        with pytest.raises(StorageError, match="after the plan's last"):
            writer.append(frame(0))


def test_references_that_could_not_be_committed_are_refused_before_the_sweep(tmp_path):
    with pytest.raises(InputError, match="do not fit its 3 bands"):
        SpoolWriter(tmp_path / "a.spool", INFO, SHAPE, samples.references(bands=2))


def test_a_spool_is_never_overwritten(whole):
    before = whole.read_bytes()
    with pytest.raises(StorageError, match="exists already"):
        write_spool(whole)
    assert whole.read_bytes() == before


@pytest.mark.parametrize("at", [pixels_at(1) + 5, pixels_at(1) - BLOCK + 5])
def test_damage_in_the_middle_keeps_the_frames_after_it(whole, at):
    with reread(whole, flipped(whole.read_bytes(), at * 8)) as cube:
        assert cube.wavelengths_nm.tolist() == [420, 1100]
        assert np.array_equal(cube.band(1), frame(2).counts)
        assert np.array_equal(cube.references.dark, samples.references().dark[[0, 2]])
        assert (cube.info.ending, cube.damaged_frames) == ("interrupted", 1)
        assert "damaged" in cube.info.ending_reason


def test_damage_after_opening_does_not_reach_the_cube(whole):
    with reread(whole, whole.read_bytes()) as cube:
        cube.path.write_bytes(flipped(whole.read_bytes(), pixels_at(0) * 8))
        with pytest.raises(StorageError, match="changed while it was read"):
            cube.band(0)


@pytest.mark.parametrize("content", [b"", b"PALMSP", bytes(9000)], ids=["empty", "short", "zeros"])
def test_a_header_that_never_reached_the_disk_is_torn(whole, content):
    with pytest.raises(TornSpoolError):
        reread(whole, content)


@pytest.mark.parametrize("at", [0, 9, 14, 26, 40, 900])
def test_a_damaged_header_before_frames_is_not_torn(whole, at):
    with pytest.raises(StorageError, match="Keep the file") as raised:
        reread(whole, flipped(whole.read_bytes(), at * 8))
    assert not isinstance(raised.value, TornSpoolError)


def test_a_newer_spool_is_refused(whole):
    content = whole.read_bytes()
    prefix = content[:8] + struct.pack("<I", 3) + content[12:24]
    with pytest.raises(InputError, match="version 3, from a newer palmlab"):
        reread(whole, prefix + struct.pack("<I", zlib.crc32(prefix)) + content[28:])


@given(st.integers(0, 8 * BLOCK))
def test_a_spool_cut_anywhere_keeps_exactly_its_whole_frames(whole, length):
    expected = sum(pixels_at(index) + FRAME_BYTES <= length for index in range(3))
    try:
        with reread(whole, whole.read_bytes()[:length]) as cube:
            assert (cube.shape[0], cube.info.complete) == (expected, expected == 3)
    except TornSpoolError:
        assert length < BLOCK


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 8 * BLOCK), st.binary(max_size=40), st.integers(0, 40)), max_size=4))
def test_a_garbled_spool_never_gives_a_wrong_frame(whole, edits):
    content = bytearray(whole.read_bytes())
    for at, inserted, removed in edits:
        content[at : at + (len(inserted) if removed % 4 else removed)] = inserted
    try:
        cube = reread(whole, content)
    except PalmlabError as error:
        assert not isinstance(error, TornSpoolError)
        return
    with cube:
        planned_nm = [step.wavelength_nm for step in INFO.plan]
        for band, nm in enumerate(cube.wavelengths_nm):
            assert np.array_equal(cube.band(band), frame(planned_nm.index(nm)).counts)
        assert cube.info.complete == (cube.shape[0] == 3)
        assert cube.info.label == INFO.label


@given(st.slices(SHAPE[0]), st.slices(SHAPE[1]))
def test_a_window_is_the_same_slice_of_the_frame(whole, rows, columns):
    with read_spool(whole) as cube:
        assert np.array_equal(cube.band(1, rows, columns), frame(1).counts[rows, columns])
