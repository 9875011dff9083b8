"""MATLAB, NumPy, Netpbm and other people's HDF5."""

import struct
import tracemalloc
import zlib

import h5py
import hdf5storage
import numpy as np
import pytest
import scipy.io

from palmlab.core.errors import InputError
from palmlab.storage.formats import matlab, other_hdf5, slabs
from tests.storage.odd_files import BANDS_LAST, CUBE, NM, assert_reads, read


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_new_matlab(path, arrays):
    hdf5storage.savemat(str(path), arrays, format="7.3", store_python_metadata=False, truncate_existing=True)


SAVERS = {
    "v5.mat": scipy.io.savemat,
    "v7.mat": lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "v73.mat": save_new_matlab,
    "a.h5": save_hdf5,
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
}


@pytest.fixture(params=SAVERS)
def save(request, tmp_path, monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_BYTES", 2000)  # Several slabs, as with a large cube.

    def saved(**arrays):
        SAVERS[request.param](tmp_path / request.param, {name: np.array(a) for name, a in arrays.items()})
        return tmp_path / request.param

    return saved


@pytest.mark.parametrize(
    "arrays",
    [
        {"cube": BANDS_LAST, "wavelength": NM},
        {"cube": CUBE, "wavelength_nm": [NM]},
        {"cube": BANDS_LAST, "wavelength_nm": NM},
        {"data": CUBE, "wavelengths": NM},
        {
            "hsi": CUBE.transpose(1, 0, 2)[None],
            "wl": np.float32(NM)[:, None] / 1000,
            "bands": [1, 2, 3, 4, 5],
        },
        {"ref": BANDS_LAST, "bands": NM, "gt": CUBE[0], "rgb": BANDS_LAST[..., :3], "count": 5},
    ],
    ids=lambda arrays: " ".join(arrays),
)
def test_the_cube_its_wavelengths_and_its_axes_are_found(save, arrays):
    assert_reads(save(**arrays))


def test_an_array_for_each_band(save):
    assert_reads(
        save(mask=CUBE[0], **{f"band_{nm:g}": band for nm, band in zip(NM[::-1], CUBE[::-1], strict=True)})
    )


def test_a_chunk_for_each_pixel(tmp_path, monkeypatch):
    monkeypatch.setattr(other_hdf5, "_CHUNKS_A_READ", 7)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=BANDS_LAST, chunks=(1, 3, 2))
    assert_reads(tmp_path / "a.h5", wavelengths_nm=NM)


def test_what_is_in_doubt_takes_an_option(save):
    path = save(raw=BANDS_LAST, white=BANDS_LAST + 1)
    with pytest.raises(InputError, match=r"raw \(18x26x5\), white \(18x26x5\). Say which dataset"):
        read(path)
    with pytest.raises(InputError, match="has no array 'dark'"):
        read(path, dataset="dark")
    with pytest.raises(InputError, match=r"which axis .* Give its wavelengths, or"):
        read(path, dataset="raw")
    with pytest.raises(InputError, match="2 wavelengths for an array of 18x26x5"):
        read(path, dataset="raw", wavelengths_nm=NM[:2])
    assert_reads(path, dataset="raw", wavelengths_nm=NM)
    assert_reads(path, CUBE + 1, None, dataset="/white", axes="row,column,band")
    path = save(data=BANDS_LAST[:5], wavelength=NM)
    with pytest.raises(InputError, match="Give the order of its axes"):
        read(path)
    assert_reads(path, CUBE[:, :5].transpose(0, 2, 1), axes="x,y,band")


def test_a_lone_image_and_what_is_no_cube(save):
    assert_reads(save(image=CUBE[0]), CUBE[:1], None)
    for arrays, message in [
        ({"a": [1, 2, 3]}, "no array of numbers"),
        ({"a": [CUBE, CUBE]}, "several cubes"),
        ({"a": CUBE[0] * 1j}, "complex|no array of numbers"),
        ({"a": CUBE[0], "wavelength": NM}, "5 wavelengths for 1 bands"),
    ]:
        with pytest.raises(InputError, match=message):
            read(save(**arrays))


@pytest.mark.parametrize("write", [scipy.io.savemat, save_new_matlab])
def test_a_matlab_struct(tmp_path, write):
    fields = {"Data": BANDS_LAST, "Wavelength": np.array(NM), "name": "palm"}
    write(tmp_path / "a.mat", {"scan": fields, "other": {"wavelength": np.array(NM) + 1}})
    assert_reads(tmp_path / "a.mat")
    assert_reads(tmp_path / "a.mat", dataset="scan.Data")


@pytest.mark.parametrize("values", [BANDS_LAST, np.asfortranarray(BANDS_LAST), CUBE.astype(">u2")])
def test_npy(tmp_path, values):
    np.save(tmp_path / "a.npy", values)
    assert_reads(tmp_path / "a.npy", wavelengths_nm="500-900:100")


def test_pickled_objects_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", CUBE.astype(object))
    with pytest.raises(InputError, match="no array of numbers"):
        read(tmp_path / "a.npy")


def test_hdf5_attributes_give_wavelengths_axes_and_scale(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        data = file.create_dataset("scan/values", data=CUBE[:, :5].T, compression="gzip")
        data.attrs.update({"wavelength": NM, "scale_factor": 0.5, "_FillValue": CUBE[0, 0, 0]})
        for axis, label in zip(data.dims, ["x", "y", "band"], strict=True):
            axis.label = label
        file["latest"] = h5py.SoftLink("/scan/values")
    assert_reads(tmp_path / "a.h5", np.where(CUBE[0, 0, 0] == CUBE, np.nan, CUBE / 2).astype("f4")[:, :5])


def test_the_documented_layout_has_its_bands_first_whatever_its_shape(tmp_path):
    save_hdf5(tmp_path / "a.h5", {"cube": CUBE[:, :5], "wavelength_nm": NM, "dark": CUBE})
    assert_reads(tmp_path / "a.h5", CUBE[:, :5])


@pytest.mark.parametrize("name", ["cube", "wavelength_nm"])
def test_huge_chunks_are_refused_unread(tmp_path, name):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for key, values in (("cube", CUBE), ("wavelength_nm", np.array(NM))):
            chunks = (1, 2**15, 2**15) if key == "cube" else (2**28,)
            huge = {"chunks": chunks, "maxshape": (None,) * values.ndim} if key == name else {"data": values}
            file.create_dataset(key, values.shape, values.dtype, compression="gzip", **huge)
    with pytest.raises(InputError, match=r"chunks of [\d,]+ MiB"):
        read(tmp_path / "a.h5")


def test_a_chunk_that_inflates_past_its_size_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        data = file.create_dataset("image", (64, 64), "u2", chunks=(64, 64), compression="gzip")
        data.id.write_direct_chunk((0, 0), zlib.compress(bytes(2**18), 0))
    with pytest.raises(InputError, match="more than it states"):
        read(tmp_path / "a.h5")


@pytest.mark.parametrize(
    "content",
    [
        b"P5 26 18 65535\n" + CUBE[0].astype(">u2").tobytes(),
        b"P5\r\n# 12 bits\r\n26 18\r\n4095\r\n" + CUBE[0].astype(">u2").tobytes(),
        b"P2 26 18 4095\n" + " ".join(map(str, CUBE[0].flat)).encode(),
        b"P6 26 18 4095\n" + CUBE[0].repeat(3).astype(">u2").tobytes(),
    ],
    ids=["binary", "12 bits", "text", "colour"],
)
def test_netpbm_values_are_not_stretched(tmp_path, content):
    (tmp_path / "a.pgm").write_bytes(content)
    assert_reads(tmp_path / "a.pgm", CUBE[:1], None)


def test_an_envi_header_copied_into_attributes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = BANDS_LAST
        file["data"].attrs["wavelength"] = [str(nm) for nm in NM]
        file["data"].attrs["Data_Ignore_Value"] = [CUBE[0, 0, 0]]
    assert_reads(tmp_path / "a.h5", np.where(CUBE[0, 0, 0] == CUBE, np.nan, CUBE).astype("f4"))


def element(kind, data):
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def matrix(kind, shape, name, body):
    flags, lengths = struct.pack("<II", kind, 0), np.array(shape, "<i4").tobytes()
    return element(14, element(6, flags) + element(5, lengths) + element(1, name) + body)


def append_compressed(path, variable):
    packed = zlib.compress(variable, 1)
    path.write_bytes(path.read_bytes() + struct.pack("<II", 15, len(packed)) + packed)


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_arrays_longer_than_a_step_in_any_order(tmp_path, monkeypatch, compressed):
    monkeypatch.setattr(matlab, "_STEP_BYTES", 100)
    bands = {f"b{nm:g}nm": band for nm, band in zip(NM[::-1], CUBE[::-1], strict=True)}
    scan = {"who": "é", "good": CUBE[0] > 0, "notes": np.array([[], "a"], object), "bands": bands}
    scipy.io.savemat(tmp_path / "a.mat", {"scan": scan}, do_compression=compressed)
    assert_reads(tmp_path / "a.mat")
    if compressed:
        (tmp_path / "a.mat").write_bytes((tmp_path / "a.mat").read_bytes()[:-4] + bytes(4))
        with pytest.raises(InputError, match="damaged"):
            read(tmp_path / "a.mat")


def test_a_matlab_object_such_as_a_string_is_passed_over(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"cube": CUBE, "wl": NM})
    names = b"".join(element(1, text) for text in (b"who", b"MCOS", b"string"))
    append_compressed(path, element(14, element(6, struct.pack("<II", 17, 0)) + names))
    append_compressed(path, matrix(9, (1, 8), b"", element(2, bytes(8))))
    assert_reads(path)


def test_matlab_variables_are_not_taken_at_their_word(tmp_path, monkeypatch):
    zeros = element(2, bytes(2**24))
    scipy.io.savemat(path := tmp_path / "a.mat", {"cube": CUBE, "wl": NM})
    append_compressed(path, matrix(1, (1, 1), b"large", matrix(6, (4096, 4096), b"", zeros)))
    append_compressed(path, matrix(1, (30_000, 30_000), b"cells", b""))
    append_compressed(path, matrix(6, (2, 2), b"liar", zeros))
    tracemalloc.start()
    try:
        assert_reads(path)
        with pytest.raises(InputError, match="not of the size that it states"):
            read(path, dataset="liar", wavelengths_nm=[500])
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
    monkeypatch.setattr(matlab, "MAX_ARRAYS", 3)
    with pytest.raises(InputError, match="limit of 3 arrays"):
        read(path)


def test_a_matlab_file_of_version_4(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"image": CUBE[0] / 2, "who": "a"}, format="4")
    assert_reads(tmp_path / "a.mat", CUBE[:1] / 2, None)


def test_lists_that_are_no_wavelengths(save):
    assert_reads(save(hsi=CUBE, center=[320, 240]), wavelengths_nm=NM)
    assert_reads(save(hsi=CUBE, bands=range(101, 106)), wavelengths_nm=NM)


def test_each_image_of_a_stack_has_its_own_scale_and_missing_values(tmp_path):
    marks = {"_FillValue": np.nan, "missing_value": CUBE[0, 0, :2], "data ignore value": CUBE[0, 0, 2]}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for gain, (nm, band) in enumerate(zip(NM, CUBE, strict=True), 1):
            file.create_dataset(f"{nm:g}nm", data=band).attrs.update(marks | {"scale_factor": gain})
    expected = np.where(np.isin(CUBE, CUBE[0, 0, :3]), np.nan, CUBE * np.arange(1, 6)[:, None, None])
    assert_reads(tmp_path / "a.h5", expected.astype("f4"))


@pytest.mark.parametrize("write", [scipy.io.savemat, save_new_matlab])
def test_a_matlab_cell_for_each_band(tmp_path, write):
    values, wavelengths_nm = np.concatenate([CUBE, CUBE + 1, CUBE + 2]), list(np.arange(15) * 20.0 + 500)
    cells = np.empty((1, 15), object)
    cells[0, :] = list(values)
    write(tmp_path / "a.mat", {"images": cells, "wavelengths": np.array(wavelengths_nm)})
    assert_reads(tmp_path / "a.mat", values, wavelengths_nm)
    assert_reads(tmp_path / "a.mat", values, wavelengths_nm, dataset="images")


def test_netcdf_3_and_4(tmp_path):
    with scipy.io.netcdf_file(tmp_path / "3.nc", "w") as file:
        for name, length in zip(["y", "x", "wavelength"], BANDS_LAST.shape, strict=True):
            file.createDimension(name, length)
        (listed := file.createVariable("wavelength", "d", ["wavelength"]))[:] = np.divide(NM, 1000)
        (cube := file.createVariable("radiance", "h", ["y", "x", "wavelength"]))[:] = BANDS_LAST
        listed.units, cube.scale_factor = "um", 0.5
    assert_reads(tmp_path / "3.nc", np.float32(CUBE / 2))
    with h5py.File(tmp_path / "4.nc", "w") as file:
        file["radiance"] = BANDS_LAST
        for axis, name in enumerate(["y", "x", "band"]):
            length = file.create_dataset(name, BANDS_LAST.shape[axis], "f4")
            length.make_scale("This is a netCDF dimension but not a netCDF variable.")
            file["radiance"].dims[axis].attach_scale(length)
    assert_reads(tmp_path / "4.nc", CUBE, None)
    (tmp_path / "5.nc").write_bytes(b"CDF\x05" + bytes(40))
    with pytest.raises(InputError, match="Save it as netCDF 4"):
        read(tmp_path / "5.nc")


@pytest.mark.parametrize(
    ("name", "scale", "listed"),
    [
        ("d", "reflectance scale factor", "{500, 600, 700, 800, 900}"),
        ("Reflectance_Data", "Scale_Factor", [b"500", b"600", b"700", b"800", b"900"]),
    ],
)
def test_scaled_reflectance_and_wavelengths_as_text_in_hdf5(tmp_path, name, scale, listed):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({name: BANDS_LAST, "wavelength": listed})
        file[name].attrs[scale] = 4096
    assert_reads(tmp_path / "a.h5", np.float32(CUBE / 4096))


@pytest.mark.parametrize("write", [scipy.io.savemat, save_new_matlab])
@pytest.mark.parametrize("in_cells", [False, True])
def test_a_matlab_struct_for_each_band(tmp_path, write, in_cells):
    def save(**fields):
        bands = np.empty((1, len(values)), [(name, object) for name in fields])
        bands[0] = list(zip(*fields.values(), strict=True))
        cells = np.empty(bands.shape, object)
        cells[0] = [dict(zip(fields, band, strict=True)) for band in bands[0].tolist()]
        write(tmp_path / "a.mat", {"scan": cells if in_cells else bands})
        return tmp_path / "a.mat"

    values, wavelengths_nm = np.concatenate([CUBE, CUBE + 1]), list(np.arange(10) * -20.0 + 900)
    assert_reads(save(img2d=values, wavelength=wavelengths_nm, gain=[1.0] * 10), values, wavelengths_nm)
    path = save(image=values, dark=values // 2)
    with pytest.raises(InputError, match="several arrays"):
        read(path)
    assert_reads(path, values, wavelengths_nm, dataset="scan.image", wavelengths_nm=wavelengths_nm)
