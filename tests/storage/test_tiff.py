"""However a TIFF is packed, its measurements come back."""

import shutil
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from palmlab.core.errors import InputError
from tests.storage import samples
from tests.storage.odd_files import BANDS_LAST, CUBE, NM, assert_reads, read

ANY_TYPE = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "f2", "f4", "f8"]
# Every lossless compression that tifffile writes: its types, its settings, and how many samples it takes.
COMPRESSIONS = {
    **dict.fromkeys([None, "lzw", "zlib", "deflate", "zstd", "lzma", "packbits"], (ANY_TYPE, None, 6)),
    "lerc": (["u1", "i2", "u2", "i4", "f4", "f8"], None, 6),
    "png": (["u1", "u2"], None, 4),
    "jpeg2000": (["u1", "u2"], {"reversible": True}, 4),
    "jpegxl": (["u1", "u2"], {"lossless": True, "effort": 1}, 1),
    "jpegxr": (["u1", "u2"], {"level": 1.0}, 1),
    "jpeg": (["u1"], {"lossless": True}, 1),
}
GREEN = np.outer([0, 257, 0], np.arange(256)).astype("u2")
SMALL = (CUBE // 16).astype("u1")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tiff") / "a.tif"


@pytest.mark.parametrize("compression", COMPRESSIONS)
@settings(max_examples=25)
@given(data=st.data())
def test_random_arrays_come_back_exactly(path, compression, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    dtypes, arguments, most_samples = COMPRESSIONS[compression]
    dtype, layout = np.dtype(one_of(*dtypes)), one_of("pages", "separate", "contig")
    bands = data.draw(st.integers(1, most_samples if layout == "contig" else 6))
    shape = (bands, data.draw(st.integers(7, 40)), data.draw(st.integers(7, 40)))
    values = samples.counts(shape, data.draw(st.integers(0, 99)), dtype)
    tags = {"photometric": "minisblack", "bigtiff": one_of(False, True), "metadata": one_of({}, None)}
    tags |= one_of({}, {"rowsperstrip": 8}, {"tile": (16, 16)}, {"tile": (64, 32)})
    if dtypes is ANY_TYPE:
        tags["byteorder"] = one_of("<", ">")
        tags["predictor"] = compression not in (None, "packbits") and dtype != "u8" and one_of(False, True)
    if layout != "pages" and bands > 1:
        tags |= {"planarconfig": layout, "extrasamples": [one_of(0, 1, 2)] + [0] * (bands - 2)}
        if bands > 3 and compression != "jpeg2000":
            tags |= one_of({}, {"photometric": "rgb", "extrasamples": [one_of(0, 2)] + [0] * (bands - 4)})
    stored = np.moveaxis(values, 0, -1) if tags.get("planarconfig") == "contig" else values
    tifffile.imwrite(path, stored, compression=compression, compressionargs=arguments, **tags)
    assert_reads(path, values, None)


@pytest.mark.parametrize("bits", [1, 2, 4, 10, 12, 14])
def test_packed_bits(path, bits):
    values = (CUBE % 2**bits).astype("u1" if bits <= 8 else "u2")
    stored = values.astype(bool) if bits == 1 else values
    tifffile.imwrite(path, stored, photometric="minisblack", bitspersample=bits)
    assert_reads(path, values, None)
    tifffile.imwrite(path, stored, photometric="miniswhite", bitspersample=bits)
    assert_reads(path, 2**bits - 1 - values, None)


@pytest.mark.parametrize("compression", [None, "lzw", "zstd"])
@pytest.mark.parametrize(
    ("stored", "tags", "expected"),
    [
        (CUBE[:3], {"photometric": "rgb", "planarconfig": "separate"}, "grey"),
        (BANDS_LAST[..., :3], {"photometric": "rgb"}, "grey"),
        (CUBE[0], {"photometric": "miniswhite"}, ~CUBE[:1]),
        (BANDS_LAST[..., :2], {"photometric": "minisblack", "extrasamples": ["unassalpha"]}, CUBE[:2]),
        (SMALL, {"photometric": "palette", "colormap": GREEN, "description": "ImageJ=1\nimages=5\n"}, SMALL),
        (SMALL, {"photometric": "palette", "colormap": GREEN}, SMALL),
        (SMALL, {"photometric": "palette", "colormap": GREEN[[1, 1, 1], ::-1]}, SMALL),
        (BANDS_LAST, {"photometric": "minisblack", "planarconfig": "contig"}, CUBE),
    ],
)
def test_compression_and_display_change_nothing(path, compression, stored, tags, expected):
    if isinstance(expected, str):
        expected = (BANDS_LAST[..., :3] @ [0.299, 0.587, 0.114]).round().astype("u2")[None]
    tifffile.imwrite(path, stored, compression=compression, metadata=None, **tags)
    assert_reads(path, expected, None)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("1", "group3"), ("L", "jpeg"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("YCbCr", None)],
)
def test_what_libtiff_writes_reads_as_it_does(path, mode, compression):
    image = Image.fromarray(np.moveaxis(SMALL[:3], 0, -1) // 4 + 90).convert(mode)
    image.save(path, compression=compression)
    with Image.open(path) as saved:
        expected = np.array(image if mode == "1" else (saved if compression else image).convert("L"), int)
    assert np.abs(read(path)[0][0] - expected).max() <= (mode not in "1L")


@pytest.mark.parametrize(
    "tags",
    [
        {"ome": True, "metadata": {"axes": "CYX", "Channel": {"Name": [f"{nm:g}" for nm in NM]}}},
        {"imagej": True, "metadata": {"Labels": [f"Band_{nm:g}" for nm in NM]}},
        {"metadata": {"wavelengths": [nm / 1000 for nm in NM]}},
        {"imagej": True, "metadata": {"wavelengths": NM}},
    ],
)
def test_wavelengths_in_names_and_metadata(path, tags):
    tifffile.imwrite(path, CUBE, photometric="minisblack", **tags)
    assert_reads(path)


def test_wavelengths_in_page_names(path):
    with tifffile.TiffWriter(path) as writer:
        for band, nm in zip(CUBE, NM, strict=True):
            writer.write(band, extratags=[(285, "s", 0, f"{nm:g} nm", True)], metadata=None)
    assert_reads(path)


def test_gdal_names_scale_missing_value_mask_and_blank_tile(path):
    items = "".join(
        f'<Item name="DESCRIPTION" sample="{band}">{nm} Nanometers</Item>'
        f'<Item name="SCALE" sample="{band}">2</Item>'
        for band, nm in enumerate(NM[:3])
    )
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", True), (42113, "s", 0, "7", True)]
    tiles = iter([BANDS_LAST[:16, :16, :3], None])
    with tifffile.TiffWriter(path) as writer:
        writer.write(tiles, shape=(16, 32, 3), dtype="u2", tile=(16, 16), extratags=tags, metadata=None)
        writer.write(np.ones((16, 32), bool), photometric="mask", subfiletype=4, metadata=None)
    expected = np.full((3, 16, 32), np.nan, "f4")
    expected[:, :, :16] = CUBE[:3, :16, :16] * 2
    assert_reads(path, expected, NM[:3])


def test_an_array_saved_with_its_bands_last(path):
    tifffile.imwrite(path, BANDS_LAST)
    assert_reads(path, wavelengths_nm=NM)
    tifffile.imwrite(path, BANDS_LAST, metadata={"axes": "YXC"})
    assert_reads(path, CUBE, None)


def test_a_renamed_micro_manager_file(tmp_path):
    def write(path, file_names):
        parts = [f'<Channel Name="{nm} nm"/>' for nm in (700, 900)]
        parts += [
            f'<TiffData FirstC="{at}" IFD="{at}"><UUID FileName="{name}">urn:{name}</UUID></TiffData>'
            for at, name in enumerate(file_names)
        ]
        xml = f'<?xml version="1.0"?><OME><Image><Pixels SizeC="2" SizeZ="1" SizeT="1">{"".join(parts)}'
        tifffile.imwrite(path, CUBE[:2], description=f"{xml}</Pixels></Image></OME>", metadata=None)
        return path

    first = write(tmp_path / "run.ome.tif", ["run.ome.tif"] * 2)
    for path in (first, shutil.copy(first, tmp_path / "P01_left_1.ome.tif")):
        assert_reads(path, CUBE[:2], [700, 900])
    with pytest.raises(InputError, match="links to other files"):
        read(write(first, ["run.ome.tif", "run_1.ome.tif"]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"TileWidth": 2**15, "TileLength": 2**15}, "tiles of 2,048 MiB"), ({"Compression": 9}, "cannot read")],
)
def test_a_whole_file_that_cannot_be_read_is_not_called_damaged(path, changes, message):
    tifffile.imwrite(path, np.zeros((64, 64), "u2"), tile=(64, 64), compression="zlib")
    content = bytearray(path.read_bytes())
    with tifffile.TiffFile(path) as file:
        for name, value in changes.items():
            struct.pack_into("<H", content, file.pages[0].tags[name].valueoffset, value)
    path.write_bytes(content)
    with pytest.raises(InputError, match=message) as refusal:
        read(path)
    assert "damaged" not in str(refusal.value)


def test_a_tile_that_is_a_huge_image_is_refused_undecoded(path):
    tifffile.imwrite(path, np.zeros((64, 64), "u1"), tile=(64, 64), compression="jpeg")
    content = bytearray(path.read_bytes())
    struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, 30_000, 30_000)
    path.write_bytes(content)
    with pytest.raises(InputError, match="a tile over the limit"):
        read(path)


def test_a_broken_private_tag_is_no_damage(path):
    tifffile.imwrite(path, CUBE[0], metadata=None, extratags=[(65000, "H", 1, 1, True)])
    path.write_bytes(
        path.read_bytes().replace(struct.pack("<HH", 65000, 3), struct.pack("<HH", 65000, 99), 1)
    )
    assert_reads(path, CUBE[:1], None)


def test_a_thumbnail_before_the_stack(path):
    with tifffile.TiffWriter(path) as writer:
        writer.write(np.zeros((4, 6, 3), "u1"), subfiletype=1)
        writer.write(CUBE)
    assert_reads(path, CUBE, None)


def test_imagej_stores_signed_values_with_an_offset(path):
    tifffile.imwrite(path, CUBE + 32000, imagej=True, metadata={"cf": 0, "c0": -32768.0, "c1": 1.0})
    assert_reads(path, CUBE.astype("f4") - 768, None)


@pytest.mark.parametrize("axes", [{}, {"axes": "YXC"}])
def test_noted_wavelengths_show_that_the_bands_are_last(path, axes):
    tifffile.imwrite(path, np.moveaxis(CUBE, 0, -1), metadata={"wavelengths": NM, **axes})
    assert_reads(path)


@pytest.mark.parametrize("codec", ["jpegxl", "jpegxr", "lerc"])
def test_a_tile_that_only_its_codec_can_measure_is_bounded_too(path, codec):
    tile = getattr(imagecodecs, f"{codec}_encode")(np.zeros((512, 512), "u1"))
    tifffile.imwrite(path, iter([tile]), shape=(16, 16), dtype="u1", tile=(16, 16), compression=codec)
    with pytest.raises(InputError, match="a tile over the limit"):
        read(path)


def test_axes_hold_for_a_stack_that_notes_nothing(path):
    tifffile.imwrite(path, BANDS_LAST, metadata=None)
    assert_reads(path, CUBE, None, axes="row,column,band")


@pytest.mark.parametrize(("kind", "name"), [("TIFF", "a.png"), ("BMP", "a.tif"), ("TIFF", "a.btf")])
def test_an_image_under_another_extension(tmp_path, kind, name):
    Image.fromarray(SMALL[0]).save(tmp_path / name, kind)
    assert_reads(tmp_path / name, SMALL[:1], None)
