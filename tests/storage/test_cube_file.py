import hashlib
import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.errors import InputError, PalmlabError, StorageError
from palmlab.core.labels import Label
from palmlab.storage import chunks
from palmlab.storage.atomic import sha256_of
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab.storage.formats.opening import open_cube
from palmlab.storage.spool import read_spool
from tests.storage import samples
from tests.storage.samples import INFO, flipped

TILED = (259, 301)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Würfel 手.h5"


@pytest.fixture(scope="module")
def tiled(tmp_path_factory):
    cube = samples.cube(shape=TILED)
    write_cube(path := tmp_path_factory.mktemp("cube") / "tiled.h5", cube)
    return path, cube.array()


def foreign(path, wavelengths_nm=(500, 600, 700), **dataset):
    with h5py.File(path, "w") as file:
        file.create_dataset("cube", **dataset)
        file["wavelength_nm"] = wavelengths_nm
    return path


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i2", "u4", "i8", "f2", "f4", ">f8"])
def test_palmlab_and_plain_h5py_read_back_every_type(path, dtype):
    cube = samples.cube(dtype, (131, 140))
    assert write_cube(path, cube) == hashlib.sha256(path.read_bytes()).hexdigest()
    with CubeFile(path) as stored, h5py.File(path) as plain:
        assert stored.dtype == cube.dtype.newbyteorder("=")
        assert np.array_equal(stored.array(), cube.array())
        assert np.array_equal(plain["cube"], cube.array())


@pytest.mark.parametrize("frames", [0, 2, 3])
def test_a_committed_and_relabelled_spool_keeps_everything(tmp_path, path, frames):
    label = Label("other", None, 1, 9)
    with read_spool(samples.write_spool(tmp_path / "a.spool", frames, "cancelled", "Stop.")) as spooled:
        write_cube(tmp_path / "first.h5", spooled)
        with CubeFile(tmp_path / "first.h5") as first:
            first.info = replace(first.info, label=label)
            assert write_cube(path, first) == sha256_of(path)
        with CubeFile(path) as stored:
            assert stored.info == replace(spooled.info, label=label)
            assert np.array_equal(stored.array(), spooled.array())
            assert stored.temperatures_c == spooled.temperatures_c
            for name in ("wavelengths_nm", "exposures_s", "times_s"):
                assert np.array_equal(getattr(stored, name), getattr(spooled, name))
            for name, value in vars(spooled.references).items():
                assert np.array_equal(getattr(stored.references, name), value)
    with h5py.File(path) as plain:
        assert (plain.attrs["simulated"], plain.attrs["complete"]) == (True, frames == 3)
        assert plain["cube"].shape == (frames, *samples.SHAPE)
        assert len(plain["exposure_s"]) == frames
    with CubeFile(tmp_path / "first.h5") as first:
        assert first.info.label == INFO.label


@pytest.mark.parametrize("side", [80, 150])
def test_large_references_come_back_exactly(path, side):
    cube = samples.cube()
    cube.references = replace(samples.references(side=side), bad_pixels=np.ones((9000, 2), int))
    write_cube(path, cube)
    with CubeFile(path) as stored:
        assert np.array_equal(stored.references.white, cube.references.white)
        assert np.array_equal(stored.references.bad_pixels, cube.references.bad_pixels)


@given(st.integers(-3, 2), st.slices(TILED[0]), st.slices(TILED[1]))
def test_a_window_is_the_same_slice_of_the_array(tiled, index, rows, columns):
    with CubeFile(tiled[0]) as stored:
        assert np.array_equal(stored.band(index, rows, columns), tiled[1][index, rows, columns])


def test_threads_share_a_file_and_outlive_another_reader(tiled):
    with CubeFile(tiled[0]) as stored, ThreadPoolExecutor(4) as pool:
        CubeFile(tiled[0]).close()
        assert np.array_equal(list(pool.map(stored.band, [0, 1, 2] * 8)), np.tile(tiled[1], (8, 1, 1)))


def test_a_damaged_chunk_raises_only_for_windows_that_need_it(tiled, path):
    with h5py.File(tiled[0]) as plain:
        chunk = plain["cube"].id.get_chunk_info_by_coord((1, 0, 0))
    path.write_bytes(flipped(tiled[0].read_bytes(), (chunk.byte_offset + chunk.size // 2) * 8))
    with CubeFile(path) as stored:
        assert np.array_equal(stored.band(1, slice(130, None)), tiled[1][1, 130:])
        with pytest.raises(InputError, match=r"damaged.*backup"):
            stored.band(1)


def test_a_flipped_bit_changes_the_checksum_and_is_never_read_as_data(path):
    cube = samples.cube(shape=(6, 7))
    sha256 = write_cube(path, cube)
    content, refused = path.read_bytes(), 0
    for bit in random.Random(0).sample(range(len(content) * 8), 400):
        (changed := path.with_name(f"{bit}.h5")).write_bytes(flipped(content, bit))
        assert sha256_of(changed) != sha256
        try:
            with CubeFile(changed) as stored:
                assert stored.info == INFO
                assert np.array_equal(stored.wavelengths_nm, cube.wavelengths_nm)
                assert np.array_equal(stored.references.dark, cube.references.dark)
                assert np.array_equal(stored.array(), cube.array())
        except PalmlabError:
            refused += 1
    assert refused > 100  # The rest fell on padding.


@pytest.mark.parametrize("garble", [np.invert, lambda planes: planes[:, 1:]])
def test_a_cube_that_reads_back_differently_is_not_kept(path, monkeypatch, garble):
    deflate = chunks._deflate
    monkeypatch.setattr(chunks, "_deflate", lambda planes: deflate(garble(planes)))
    with pytest.raises(StorageError, match="did not read back"):
        write_cube(path, samples.cube())
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_missing_pixel_is_kept(path, value):
    cube = samples.cube(np.float32)
    cube.band(2)[3, 4] = value
    write_cube(path, cube)
    with CubeFile(path) as stored:
        assert np.array_equal(stored.array(), cube.array(), equal_nan=True)


@pytest.mark.parametrize("layout", [{}, {"compression": "lzf"}, {"compression": "gzip", "shuffle": True}])
def test_a_plain_foreign_file_opens(path, layout):
    values = samples.counts((3, 9, 11), dtype=">i2")
    with open_cube(foreign(path, data=values, **layout)) as stored:
        assert stored.info == CubeInfo()
        assert stored.wavelengths_nm.tolist() == [500, 600, 700]
        assert np.array_equal(stored.band(2, slice(7, 1, -2), slice(4, 99)), values[2, 7:1:-2, 4:])


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"shape": (4, 5, 5), "dtype": "u2"}, "3 wavelengths for an array of 4x5x5"),
        ({"shape": (3, 5), "dtype": "u2"}, "3 wavelengths for 1 bands"),
        ({"shape": (3, 0, 5), "dtype": "u2"}, "no image"),
        ({"shape": (3, 5, 5), "dtype": "c8"}, "complex64 values"),
        ({"shape": (3, 10**6, 10**6), "dtype": "u2", "chunks": (1, 8, 8)}, "limit is 100,000,000 pixels"),
        ({"shape": (5000, 5, 5), "dtype": "u2", "wavelengths_nm": range(500, 5500)}, "limit is 4096 bands"),
        ({"shape": (3, 5, 5), "dtype": "u2", "wavelengths_nm": [1, np.inf, 3]}, "not a finite, positive"),
        ({"shape": (3, 5, 5), "dtype": "u2", "wavelengths_nm": ["a", "b", "c"]}, "Give its wavelengths"),
    ],
)
def test_a_foreign_file_that_is_no_cube_is_refused(path, dataset, message):
    with pytest.raises(InputError, match=message):
        open_cube(foreign(path, **dataset))


@pytest.mark.parametrize("kind", ["link", "soft link to a link", "virtual", "storage"])
def test_a_file_that_leads_to_other_files_is_refused(tmp_path, path, kind):
    other = str(foreign(tmp_path / "other.h5", data=np.ones((3, 4, 4), np.uint8)))
    with h5py.File(path, "w") as file:
        file["wavelength_nm"] = [500, 600, 700]
        if kind == "link":
            file["cube"] = h5py.ExternalLink(other, "/cube")
        elif kind == "soft link to a link":
            file["group/root"] = h5py.ExternalLink(other, "/")
            file["cube"] = h5py.SoftLink("/group/root/cube")
        elif kind == "virtual":
            layout = h5py.VirtualLayout((3, 4, 4), np.uint8)
            layout[:] = h5py.VirtualSource(other, "cube", (3, 4, 4))
            file.create_virtual_dataset("cube", layout)
        else:
            file.create_dataset("cube", (3, 4, 4), np.uint8, external=[(other, 0, 48)])
    with pytest.raises(InputError, match="links to other files"), open_cube(path) as cube:
        cube.array()


def test_a_newer_version_is_refused(path):
    write_cube(path, samples.cube())
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(InputError, match="version 3, from a newer palmlab"):
        CubeFile(path)


@pytest.mark.parametrize(
    "change",
    [
        {"simulated": "no"},
        {"ending": "fine"},
        {"plan": [[1]]},
        {"label": {"subject": "../x", "hand": None, "session": 1, "sample": 1}},
        {"label": {"subject": "x", "hand": "up", "session": 1, "sample": 1}},
    ],
)
def test_a_description_with_wrong_values_is_refused(path, change):
    write_cube(path, samples.cube())
    with h5py.File(path, "r+") as file:
        file.attrs["palmlab_info"] = json.dumps(json.loads(file.attrs["palmlab_info"]) | change)
    with pytest.raises(InputError, match="Würfel"):
        CubeFile(path)


def test_a_missing_file_or_dataset_is_named(path):
    with pytest.raises(StorageError, match="does not exist"):
        CubeFile(path)
    h5py.File(path, "w").close()
    with pytest.raises(InputError, match="has no description"):
        CubeFile(path)


def test_large_bands_compressed_on_threads_keep_their_order(path):
    cube = ArrayCube(samples.counts((7, 520, 530)), np.arange(7) + 500)
    write_cube(path, cube)
    with h5py.File(path) as plain:
        assert np.array_equal(plain["cube"], cube.array())
