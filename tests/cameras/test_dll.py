import struct
import sys

import pytest

from palmlab.core.errors import DeviceError
from palmlab_drivers.cameras.sen_cam import EXPORTS, SEN_CAM

OWN_BITS = 8 * struct.calcsize("P")
OLD_EXPORTS = ["SET_BOARD", "SET_INIT", "SET_COC", "RUN_COC"]


def write_dll(path, bits=OWN_BITS, exports=EXPORTS):
    """Just the headers and the names: nothing that could run."""
    machine, magic = {32: (0x14C, 0x10B), 64: (0x8664, 0x20B)}[bits]
    headers = struct.pack("<2s58xI4sH18xH", b"MZ", 64, b"PE\0\0", machine, magic)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(headers + b"".join(b"\0" + name.encode() for name in exports) + b"\0")
    return path


@pytest.fixture(autouse=True)
def windows(tmp_path, monkeypatch):
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.mark.parametrize("folder", ["System32", "bin"])
def test_the_right_dll_is_found_even_beside_the_old_one(tmp_path, folder):
    write_dll(tmp_path / "System32" / "senntcam.dll", exports=OLD_EXPORTS)
    path = write_dll(tmp_path / folder / "sen_cam.dll")
    assert SEN_CAM.check() == SEN_CAM.check(path) == path


@pytest.mark.parametrize(
    ("name", "dll", "message"),
    [
        ("SysWOW64/sen_cam.dll", {"bits": 96 - OWN_BITS}, f"this Python is {OWN_BITS}-bit"),
        ("SysWOW64/senntcam.dll", {"bits": 32, "exports": OLD_EXPORTS}, "older senntcam.dll"),
        ("System32/sen_cam.dll", {"exports": OLD_EXPORTS}, "older senntcam.dll"),
        ("System32/sen_cam.dll", {"exports": ["INITBOARD"]}, "lacks SETUP_CAMERA"),
        ("elsewhere/sen_cam.dll", {}, "was not found"),
    ],
)
def test_a_wrong_dll_is_named_with_the_remedy(tmp_path, name, dll, message):
    write_dll(tmp_path / name, **dll)
    with pytest.raises(DeviceError, match=f"{message}.*Install PCO's"):
        SEN_CAM.load()


@pytest.mark.parametrize("content", [b"", b"MZ", b"<html>Not found</html>" * 9])
def test_a_file_that_is_no_dll(tmp_path, content):
    (tmp_path / "x.dll").write_bytes(content)
    with pytest.raises(DeviceError, match="not a Windows DLL"):
        SEN_CAM.check(tmp_path / "x.dll")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows would try to load it")
def test_the_dll_needs_windows(tmp_path):
    with pytest.raises(DeviceError, match="Windows only"):
        SEN_CAM.load(write_dll(tmp_path / "sen_cam.dll"))
