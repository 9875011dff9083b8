"""Editing a rig file by its form, and reading a console's replies."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.core.errors import InputError
from palmlab.rig.config import parse_rig
from palmlab.rig.console import Console, Exchange, line_bytes, port_alone, profile_so_far, readings
from palmlab.rig.draft import NEW_RIG, RigDraft
from palmlab.rig.form_fields import fields_of
from palmlab_drivers.filters.profiles import KURIOS, VARISPEC, Profile
from tests.rig.released import FINGERPRINTS, rig_files

TABLES = ("filter", "camera", "lamp", "sweep", "calibration")
OWNERS = """# Room 12.
[filter]  # Bought in May.
driver = "d30x0"
port = "COM3"  # The blue cable.
voltage_table = 'C:\\lab\\volts.csv'  # From the factory.
; Measured by us:
settling_s = 0,15

[camera]
driver = "sensicam"
"""
TEXT_FIELDS = {field.key[-1]: field for field in fields_of("filter", "text")}


def test_retyping_every_setting_of_every_released_rig_changes_nothing(tmp_path):
    for name, text in rig_files(tmp_path).items():
        draft = RigDraft(text, tmp_path / "rig.toml")
        for field in (field for table in TABLES for field in draft.fields(table)):
            if (typed := field.show(draft.value(field.key))) and field.key[-1] != "properties":
                draft.set(field.key, None)
                draft.set(field.key, field.read(typed))
        assert parse_rig(draft.toml, draft.rig_file).fingerprint == FINGERPRINTS[name], name
        assert draft.toml.text.count("#") == text.count("#")


def test_comments_outlive_a_change_a_removal_and_another_driver(tmp_path):
    draft = RigDraft(OWNERS, tmp_path / "rig.toml")
    first = draft.toml.text
    draft.set(("filter", "port"), "COM4")
    assert draft.toml.text == first.replace("COM3", "COM4")
    draft.choose_driver("filter", "varispec")
    draft.set(("filter", "profile", "decimals"), 1)
    assert draft.value(("filter",)) == {"driver": "varispec", "port": "COM4", "profile": {"decimals": 1}}
    for comment in ("Room 12", "Bought in May", "The blue cable", "From the factory", "Measured by us"):
        assert comment in draft.toml.text
    draft.choose_driver("filter", "d30x0")
    assert draft.toml.text == first.replace("COM3", "COM4")


@pytest.mark.parametrize(
    "text",
    [
        '[filter]\ndriver = "text"\nprofile.decimals = 1\n',
        'filter = { driver = "text", profile = { decimals = 1 } }\n',
        '[filter]\ndriver = "text"\n[camera]\n[filter.profile]\ndecimals = 1\n',
    ],
)
def test_a_table_in_any_layout_can_be_edited(text, tmp_path):
    draft = RigDraft(text, tmp_path / "rig.toml")
    for key, value in ((("profile", "tune"), "W {nm}"), (("profile", "decimals"), None), (("port",), "COM1")):
        draft.set(("filter", *key), value)
    assert draft.value(("filter",)) == {"driver": "text", "port": "COM1", "profile": {"tune": "W {nm}"}}


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("command_end", "<CR><LF>", "\r\n"),
        ("command_end", r"\x03", "\x03"),
        ("reply_end", "> ", "> "),
        ("range_nm", "420 to 1100.5", [420, 1100.5]),
        ("settling_s", "0,05", 0.05),
        ("baud", "9,600", "9,600"),
        ("setup", 'SAY "a, b"\n\n#X\\r', ['SAY "a, b"', "#X\r"]),
        ("status_meanings", "4 = too cold", {"4": "too cold"}),
        ("usb_dll", '"C:\\new\\usbdrvd.dll"', "C:\\new\\usbdrvd.dll"),
        ("port", "\\\\.\\COM12", "\\\\.\\COM12"),
    ],
)
def test_what_is_typed_reaches_the_file(name, typed, value, tmp_path):
    draft, field = RigDraft(NEW_RIG, tmp_path / "rig.toml"), TEXT_FIELDS[name]
    draft.set(field.key, field.read(typed))
    assert draft.value(field.key) == value


@settings(max_examples=150)
@given(st.sampled_from(list(TEXT_FIELDS.values())), st.text(st.sampled_from('{}nm1,.-e\\"“#=[] \n\x7f\x85é')))
def test_no_typing_breaks_the_draft_or_touches_another_setting(tmp_path_factory, field, typed):
    draft = RigDraft(NEW_RIG, tmp_path_factory.getbasetemp() / "rig.toml")
    try:
        draft.set(field.key, field.read(typed))
    except InputError:
        assert draft.value(field.key) is None
    assert draft.mistakes("filter") and not draft.mistakes("camera")
    list(readings(Exchange(b"?\r", b"1 2\r"), profile_so_far(draft)))


@pytest.mark.parametrize(
    ("profile", "sent", "received", "ok", "message"),
    [
        (VARISPEC, b"W ?\r", b"W ?\rW 550.00\r", True, "Wavelength replies reads “W 550.00” as 550 nm"),
        (VARISPEC, b"W ?\r", b"W 550.00\r", False, "untick Echoes"),
        (VARISPEC, b"W ?\r", b"", False, "No reply"),
        (VARISPEC, b"W 550\r", b"W 550\r", None, "No reply"),
        (VARISPEC, b"W ?\r", b"\xf8\x80\x00", False, "baud rate"),
        (KURIOS, b"SP?\r", b"WLmax=730.000\rWLmin=420.000\r>", True, "730 nm and 420 nm"),
        (KURIOS, b"X\r", b"CMD_NOT_DEFINED\r>", False, "is a refusal"),
        (replace(KURIOS, reply_end="\n"), b"WL?\r", b"WL=550\r>", False, "It looks like >"),
        (Profile(reply_end="\r", identity_reply="{nm} {nm} {1}"), b"A\r", b"1 2 3\r", None, "No pattern"),
    ],
)
def test_how_a_reply_is_read(profile, sent, received, ok, message):
    first = next(readings(Exchange(sent, received), profile))
    assert first.ok is ok and message in first.text


def test_the_console_sends_only_what_was_typed(tmp_path):
    draft, heard = RigDraft(NEW_RIG, tmp_path / "rig.toml"), []
    with pytest.raises(InputError, match="needs the port"):
        port_alone(draft)
    draft.set(("filter", "port"), "simulated")
    console = Console(heard.append)
    exchange = console.send(port_alone(draft), line_bytes(r"PRACTICE WHO\n", profile_so_far(draft)))
    console.close()
    assert exchange == Exchange(b"PRACTICE WHO\n", b"SIMULATED practice filter\r\n")
    assert sum("<-" in line for line in heard) == 1


def test_the_console_cannot_reach_the_lamps(tmp_path):
    text = '[filter]\ndriver = "kurios"\nport = "com3"\n[lamp]\ndriver = "scpi"\nport = "ASRL3::INSTR"'
    with pytest.raises(InputError, match="lamp guard"):
        port_alone(RigDraft(text, tmp_path / "rig.toml"))
