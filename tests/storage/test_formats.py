"""TIFF, single images, and what all the formats have in common."""

import random
import struct
import subprocess
import sys
import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from palmlab.core.cube import ArrayCube
from palmlab.core.errors import InputError, PalmlabError, StorageError
from palmlab.storage.formats.opening import open_cube
from palmlab.storage.formats.saving import save_cube
from tests.storage import samples

EXTENSIONS = [".h5", ".hdr", ".ome.tif"]
STACK = samples.counts((5, 12, 14))


def read(path):
    with open_cube(path) as cube:
        return cube.array()


def encode(path, pixels):
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())
    return path


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("ending", ["completed", "cancelled"])
def test_marks_label_and_exposures_travel(tmp_path, extension, ending):
    cube = samples.cube(ending=ending, values="reflectance")
    written = save_cube(tmp_path / f"Zoë 手{extension}", cube)
    assert sorted(written) == sorted(tmp_path.iterdir())
    with open_cube(written[0]) as back:
        assert back.info == cube.info
        assert np.array_equal(back.wavelengths_nm, cube.wavelengths_nm)
        assert np.array_equal(back.exposures_s, cube.exposures_s)
        assert np.array_equal(back.array(), cube.array())
    assert (b"INCOMPLETE" in written[0].read_bytes()) == (ending != "completed" and extension != ".h5")


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("shape", [(1, 5, 3), (2, 1, 1), (4, 3, 4), (3, 7, 1), (1, 1, 1)])
def test_odd_shapes_and_unknown_wavelengths_travel(tmp_path, extension, shape):
    cube = ArrayCube(samples.counts(shape), [np.nan, 500 + 1 / 3, 7, 600][: shape[0]])
    with open_cube(save_cube(tmp_path / f"a{extension}", cube)[0]) as back:
        assert np.array_equal(back.array(), cube.array())
        assert np.array_equal(back.wavelengths_nm, cube.wavelengths_nm, equal_nan=True)
        assert back.exposures_s is None


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i4", "f2", "f4", "f8"])
def test_tifffile_reads_an_export_exactly(tmp_path, dtype):
    cube = samples.cube(dtype)
    with tifffile.TiffFile(save_cube(tmp_path / "a.ome.tif", cube)[0]) as file:
        assert file.series[0].axes == "CYX"
        assert np.array_equal(file.asarray(), cube.array())
        channels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]["Channel"]
    assert [channel["EmissionWavelength"] for channel in channels] == cube.wavelengths_nm.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"ome": True},
        {"imagej": True},
        {"bigtiff": True, "byteorder": ">"},
        {"compression": "zlib", "predictor": True},
        {"tile": (16, 16)},
        {"imagej": True, "truncate": True},
        {"truncate": True, "byteorder": ">"},
        {"volumetric": True, "tile": (2, 16, 16)},
        {"planarconfig": "separate", "photometric": "minisblack", "metadata": None},
    ],
    ids=str,
)
def test_tiff_stacks(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.TIF", STACK, **options)
    with open_cube(tmp_path / "a.TIF") as cube:
        assert np.array_equal(cube.array(), STACK)
        assert np.isnan(cube.wavelengths_nm).all()


def test_a_tiff_with_interleaved_bands_or_three_planes(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", STACK.transpose(1, 2, 0), planarconfig="contig", photometric="minisblack"
    )
    tifffile.imwrite(tmp_path / "b.tif", STACK[:3], planarconfig="separate", photometric="rgb")
    assert np.array_equal(read(tmp_path / "a.tif"), STACK)
    assert np.array_equal(read(tmp_path / "b.tif"), STACK[:3])


def test_an_lzw_stack(tmp_path):
    first, *others = map(Image.fromarray, STACK)
    first.save(tmp_path / "ü.tif", compression="tiff_lzw", save_all=True, append_images=others)
    assert np.array_equal(read(tmp_path / "ü.tif"), STACK)


def test_a_thumbnail_is_no_band(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(STACK[0])
        writer.write(STACK[0, ::2, ::2], subfiletype=1)
    assert np.array_equal(read(tmp_path / "a.tif"), STACK[:1])


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"Labels": ["450nm", "band 2, 552.5 nm"]}},
        {"ome": True, "metadata": {"axes": "CYX", "Channel": {"Name": ["450 nm", "552,5nm"]}}},
        {
            "ome": True,
            "metadata": {
                "axes": "CYX",
                "Channel": {"EmissionWavelength": [0.45, 0.5525], "EmissionWavelengthUnit": ["µm"] * 2},
            },
        },
    ],
)
def test_wavelengths_in_other_tools_tiffs(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:2], **options)
    with open_cube(tmp_path / "a.tif") as cube:
        assert cube.wavelengths_nm.tolist() == [450, 552.5]


def ome_with(path, planes):
    xml = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:a">'
        f'<Image><Pixels SizeC="2" SizeZ="1" SizeT="1">{planes}</Pixels></Image></OME>'
    )
    tifffile.imwrite(path, STACK[:2], description=xml, metadata=None)
    return path


def test_ome_planes_stored_out_of_order(tmp_path):
    planes = '<TiffData IFD="1" FirstC="0"/><TiffData IFD="0" FirstC="1"/>'
    assert np.array_equal(read(ome_with(tmp_path / "a.tif", planes)), STACK[[1, 0]])


def test_an_ome_tiff_spread_over_files_is_refused(tmp_path):
    planes = '<TiffData IFD="0" FirstC="1"><UUID FileName="b.tif">urn:b</UUID></TiffData>'
    with pytest.raises(InputError, match="links to other files"):
        open_cube(ome_with(tmp_path / "a.tif", planes))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.stack([STACK] * 2), {"ome": True}, "several cubes"),
        (np.stack([STACK] * 2), {"imagej": True}, "several cubes"),
        (np.stack([STACK] * 2), {}, "several cubes"),
        (STACK, {"extratags": [(274, "H", 1, 2, False)]}, "orientation"),
    ],
)
def test_a_tiff_that_would_be_misread_is_refused(tmp_path, values, options, message):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("suffix", "dtype"), [(".png", "u1"), (".png", "u2"), (".bmp", "u1"), (".tif", "u1"), (".tif", "u2")]
)
def test_a_lone_image_grey_or_in_colour(tmp_path, suffix, dtype):
    blue_green_red = samples.counts((12, 14, 3), dtype=dtype)
    with open_cube(encode(tmp_path / f"grün{suffix}", blue_green_red[..., 1])) as cube:
        assert cube.dtype == dtype
        assert np.isnan(cube.wavelengths_nm).tolist() == [True]
        assert np.array_equal(cube.band(0), blue_green_red[..., 1])
    grey = read(encode(tmp_path / f"colour{suffix}", blue_green_red))
    assert np.abs(grey[0] - blue_green_red @ [0.114, 0.587, 0.299]).max() < 0.51


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["P", "RGBA", "LA"])
def test_palettes_and_opacity(tmp_path, suffix, mode):
    image = Image.fromarray(samples.counts((12, 14, 3), dtype="u1")).convert(mode)
    image.save(path := tmp_path / f"a{suffix}")
    assert np.abs(read(path) - np.array([image.convert("L")], int)).max() <= 1


def test_a_jpeg_is_turned_upright(tmp_path):
    pixels = np.kron([[20, 120, 220], [60, 160, 250]], np.ones((8, 8))).astype(np.uint8)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(pixels).convert("RGB").save(tmp_path / "a.jpg", exif=exif, quality=100)
    assert np.array_equal(read(tmp_path / "a.jpg")[0], np.rot90(pixels, -1))


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    content = bytearray(encode(tmp_path / "a.png", STACK[0]).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=r"limit.*100,000,000 pixels"):
        open_cube(tmp_path / "a.png")


@pytest.fixture(
    params=["a.h5", "a.hdr", "a.img", "a.ome.tif", "stack.tif", "lzw.tif", "a.png", "a.bmp", "a.jpg"]
)
def any_file(request, tmp_path):
    path = tmp_path / request.param
    if path.name == "stack.tif":
        tifffile.imwrite(path, STACK, metadata=None)
    elif path.name in ("lzw.tif", "a.png", "a.bmp", "a.jpg"):
        encode(path, samples.counts((40, 40), dtype="u1"))
    else:
        save_cube(path.with_suffix(".hdr") if path.suffix == ".img" else path, samples.cube())
    return path


def test_a_truncated_file_is_refused_or_still_whole(any_file):
    content, expected, refused = any_file.read_bytes(), read(any_file), 0
    for length in range(0, len(content), len(content) // 40):
        any_file.write_bytes(content[:length])
        try:
            assert np.array_equal(read(any_file), expected)
        except InputError as error:
            assert any_file.name in str(error)
            refused += 1
    assert refused >= 35


def test_a_garbled_file_raises_only_palmlab_errors(any_file):
    content, chance, refused = any_file.read_bytes(), random.Random(0), 0
    for _ in range(60):
        at = chance.randrange(min(len(content), 300))
        any_file.write_bytes(content[:at] + chance.randbytes(4) + content[at + chance.choice([3, 4, 4]) :])
        try:
            read(any_file)
        except PalmlabError:
            refused += 1
    assert refused


def test_what_cannot_be_opened_or_saved(tmp_path):
    with pytest.raises(StorageError, match="does not exist"):
        open_cube(tmp_path / "a.png")
    with pytest.raises(InputError, match="is a folder"):
        open_cube(tmp_path)
    with pytest.raises(InputError, match=r"\.h5, \.hdr or \.ome\.tif"):
        save_cube(tmp_path / "a.png", samples.cube())
    with pytest.raises(InputError, match="no 64-bit integers"):
        save_cube(tmp_path / "a.ome.tif", samples.cube("i8"))
    with pytest.raises(InputError, match="before its first frame"):
        save_cube(tmp_path / "a.hdr", ArrayCube(STACK[:0], [], replace(samples.INFO, ending="failed")))
    assert not list(tmp_path.iterdir())


def test_libraries_load_only_when_a_format_needs_them():
    script = (
        "import sys, palmlab.storage.tables; assert 'numpy' not in sys.modules;"
        "import palmlab.storage.name_pattern, palmlab.storage.formats.saving;"
        "assert not {'h5py', 'cv2', 'PIL', 'tifffile', 'imagecodecs', 'scipy', 'pydantic'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_png_of_16_bits_is_turned_as_one_of_8_is(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    for dtype in ("u1", "u2"):
        Image.fromarray(np.arange(6, dtype=dtype).reshape(2, 3)).save(tmp_path / f"{dtype}.png", exif=exif)
    assert np.array_equal(read(tmp_path / "u2.png"), read(tmp_path / "u1.png"))
