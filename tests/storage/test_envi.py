import re

import numpy as np
import pytest
from spectral.io import envi as spectral_envi

from palmlab.core.errors import InputError
from palmlab.storage.formats import slabs
from palmlab.storage.formats.opening import open_cube
from palmlab.storage.formats.saving import save_cube
from tests.storage import odd_files, samples

VALUES = samples.counts((3, 4, 5))
HEADER = "ENVI\nsamples = 5\nlines = 4\nbands = 3\ndata type = 12\ninterleave = bsq\n"


def write(folder, more="", data_name="a.img", header=HEADER, encoding="utf-8"):
    (folder / data_name).write_bytes(VALUES.astype("<u2").tobytes())
    (folder / "a.hdr").write_bytes((header + more).encode(encoding))
    return folder / "a.hdr"


@pytest.mark.parametrize("extension", [".h5", ".hdr", ".ome.tif"])
@pytest.mark.parametrize(
    ("maker", "data", "dtype", "stored_shape", "axes", "to_nm"),
    [
        ("cubert-riese", "*.cue", "<u2", (138, 50, 50), (0, 1, 2), 1000),
        ("headwall-plantcv", "*.raw", "<u2", (31, 580, 43), (1, 0, 2), 1),
        ("specim-fenix-hylite", "*.dat", "<f4", (1, 363, 384), (1, 0, 2), 1),
        ("resonon-hs_process", "*.spec", "<f4", (1, 1, 240), (2, 0, 1), 1),
    ],
)
def test_other_makers_cubes_convert_exactly(
    shared, tmp_path, extension, maker, data, dtype, stored_shape, axes, to_nm
):
    (header,), (data_path,) = ((shared / "envi" / maker).glob(pattern) for pattern in ("*.hdr", data))
    values = np.fromfile(data_path, dtype).reshape(stored_shape).transpose(axes)
    listed = re.search(rb"(?im)^wavelength *= *\{(.*?)\}", header.read_bytes(), re.DOTALL)[1].split(b",")
    with open_cube(data_path if extension == ".hdr" else header) as cube:
        converted, *_ = save_cube(tmp_path / f"out{extension}", cube)
    with open_cube(converted) as cube:
        assert cube.dtype == values.dtype
        assert np.array_equal(cube.array(), values)
        assert cube.wavelengths_nm.tolist() == [round(float(item) * to_nm, 9) for item in listed]


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("byte_order", [0, 1])
def test_every_layout_that_spectral_python_writes(tmp_path, monkeypatch, interleave, byte_order):
    monkeypatch.setattr(slabs, "SLAB_BYTES", 100)  # Several slabs, as with a large cube.
    for dtype in ["u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]:
        values, path = samples.counts((3, 4, 5), dtype=dtype), tmp_path / f"{dtype}.hdr"
        spectral_envi.save_image(
            str(path), values.transpose(1, 2, 0), interleave=interleave, byteorder=byte_order
        )
        with open_cube(path) as cube:
            assert cube.dtype == dtype
            assert np.array_equal(cube.array(), values)
            assert np.array_equal(cube.band(1, slice(3, 0, -2), slice(1, 3)), values[1, 3:0:-2, 1:3])


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i8", "f2", "f4", "f8"])
def test_spectral_python_reads_an_export_exactly(tmp_path, dtype):
    cube = samples.cube(dtype)
    assert save_cube(tmp_path / "a.hdr", cube) == [tmp_path / "a.hdr", tmp_path / "a.img"]
    image = spectral_envi.open(str(tmp_path / "a.hdr"))
    with image.fid:
        assert np.array_equal(image.open_memmap().transpose(2, 0, 1), cube.array())
    assert image.bands.centers == cube.wavelengths_nm.tolist()
    assert image.metadata["description"].startswith("SIMULATED")


@pytest.mark.parametrize(
    ("more", "expected_nm"),
    [
        ("wavelength = {450, 454.5, 1100}", [450, 454.5, 1100]),
        ("WAVELENGTH  UNITS=Micrometers\r\nWavelength={0.45,0.454,1.1}\r\n", [450, 454, 1100]),
        ("wavelength units = µm\nwavelength = {0.45, 0.454, 1.1}", [450, 454, 1100]),
        ("wavelength = {0.45, 0.454, 1.1}", [450, 454, 1100]),
        ("wavelength units = Micrometers\nwavelength = {450, 454, 1100}", [450, 454, 1100]),
        ("wavelength units = Angstroms\nwavelength = {4500, 4540, 11000}", [450, 454, 1100]),
        ("wavelength units = m\nwavelength = {4.5e-7, 4.54E-7, 1.1e-6}", [450, 454, 1100]),
        ("; bands = 9\nwavelength = {\n450,\n\n; a remark\n454,\n1100,\n} ; nm", [450, 454, 1100]),
        ("history = {a {b}\nbands = 9\n{c}}\nwavelength = {450, 454, 1100}", [450, 454, 1100]),
        ("wavelength =\r\n  {450, 454, 1100}", [450, 454, 1100]),
        ('wavelength_units = Angstroms\nwavelength = {"4500"; "4540"; "11000"}', [450, 454, 1100]),
        ("wavelength units = GHz\nwavelength = {450, 454, 1100}", [np.nan] * 3),
        ("wavelength units = Index\nwavelength = {1, 2, 3}", [np.nan] * 3),
        ("wavelength units = Unknown\nwavelength = {0, 1, 2}", [np.nan] * 3),
        ("", [np.nan] * 3),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_headers_as_other_programs_write_them(tmp_path, more, expected_nm, encoding):
    with open_cube(write(tmp_path, more, encoding=encoding)) as cube:
        assert np.array_equal(cube.wavelengths_nm, expected_nm, equal_nan=True)
        assert np.array_equal(cube.array(), VALUES)


@pytest.mark.parametrize("data_name", ["a", "a.bin", "a.RAW", "a.cue", "a.xyz"])
def test_header_and_data_find_each_other(tmp_path, data_name):
    (tmp_path / "a.log").write_text("not the data", encoding="utf-8")
    for path in (write(tmp_path, data_name=data_name), tmp_path / data_name):
        with open_cube(path) as cube:
            assert np.array_equal(cube.array(), VALUES)


def test_a_header_offset_is_skipped(tmp_path):
    path = write(tmp_path, "header offset = 7")
    (tmp_path / "a.img").write_bytes(b"skip me" + VALUES.astype("<u2").tobytes())
    with open_cube(path) as cube:
        assert np.array_equal(cube.array(), VALUES)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("#?RADIANCE\n", "not an ENVI header"),
        (HEADER + "wavelength = {500, 600}", "2 wavelengths for 3 bands"),
        (HEADER + "wavelength = {500, 600, red}", "not a list of numbers"),
        (HEADER + "wavelength = {500, 600, 700", "never closed"),
        (HEADER + "lines = 5", "holds 120 bytes, but its header a.hdr describes 150"),
        (HEADER + "lines = 3", "holds 120 bytes, but its header a.hdr describes 90"),
        (HEADER + "lines = -4", "not a whole number"),
        (HEADER + "lines = 999999999999", "limit is 100,000,000 pixels"),
        (HEADER + "bands = 999999999999", "limit is 4096 bands"),
        (HEADER + "data type = 6", "complex64 values"),
        (HEADER + "data type = 7", "ENVI's numeric types"),
        (HEADER + "byte order = 2", "0 or 1"),
        (HEADER + "interleave = tiled", "bsq, bil or bip"),
        (HEADER.replace("interleave", "x"), "does not give 'interleave'"),
        (HEADER + "description = {palmlab-info-v2:x}", "newer palmlab"),
    ],
)
def test_a_wrong_header_is_refused(tmp_path, header, message):
    with pytest.raises(InputError, match=message):
        open_cube(write(tmp_path, header=header))


def test_missing_or_doubtful_data_is_refused(tmp_path):
    write(tmp_path)
    path = write(tmp_path, data_name="a.raw")
    with pytest.raises(InputError, match=r"a\.img or a\.raw"):
        open_cube(path)
    with pytest.raises(InputError, match="no data file"):
        open_cube(path.rename(tmp_path / "b.hdr"))
    with pytest.raises(InputError, match="no format that palmlab reads"):
        open_cube(tmp_path / "a.raw")


@pytest.mark.parametrize(
    "more",
    [
        f"wavelength = {odd_files.listed(f'{nm} nm' for nm in odd_files.NM)}\ndata ignore value = None",
        f"band names = {odd_files.listed(f'Resize (Band 1:a.raw) ({nm:f})' for nm in odd_files.NM)}",
        f"band names = {odd_files.listed(f'b{nm:g}' for nm in odd_files.NM)}",
    ],
)
def test_wavelengths_with_units_or_in_names(tmp_path, more):
    odd_files.assert_reads(odd_files.write_envi(tmp_path / "a.hdr", odd_files.CUBE, None, more))
    with pytest.raises(InputError, match="gzipped"):
        odd_files.read(odd_files.write_envi(tmp_path / "a.hdr", odd_files.CUBE, None, "file compression = 1"))
