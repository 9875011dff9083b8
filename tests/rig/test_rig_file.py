import re
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from palmlab.core.errors import InputError, PalmlabError
from palmlab.core.plan import PAPER_BANDS_NM
from palmlab.rig.config import load_rig_file
from palmlab.rig.install import example_files, example_rigs, install_rig
from palmlab.rig.voltages import read_voltage_table
from tests.rig.samples import REAL, SMALL, VOLTAGES

UNFINISHED_EXAMPLES = {"d30x0-sensicam": "no voltages", "scpi-lamps": "port is blank", "text-filter": "blank"}


@pytest.fixture
def load(write):
    write(VOLTAGES, "tables/new.csv")
    return lambda text: load_rig_file(write(text))


def test_the_default_rig_is_the_papers_and_simulated(tmp_path):
    config = load_rig_file(install_rig(example_rigs()["simulated"], tmp_path / "study"))
    assert (config.simulated, config.bands_nm, config.frame_shape) == (True, PAPER_BANDS_NM, (1002, 1004))
    assert (config.filter.settling_s, config.camera.readout_s, config.lamp.limit_s) == (0.1, 0.075, 30)


@pytest.mark.parametrize("name", example_rigs())
def test_each_example_loads_or_says_what_to_fill_in(name):
    if name in UNFINISHED_EXAMPLES:
        with pytest.raises(InputError, match=UNFINISHED_EXAMPLES[name]):
            load_rig_file(example_rigs()[name])
    else:
        assert load_rig_file(example_rigs()[name]).simulated == name.startswith(("simulated", "micro"))


def test_no_voltages_are_shipped():
    (table,) = (path for path in example_files() if path.suffix == ".csv")
    assert table.read_text("utf-8").split() == ["wavelength_nm,v1,v2,v3,v4"]


AS_TYPED = {
    "Notepad": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: "Our rig, room 2\n\n; as of May\n" + text,
    "capitals": lambda text: re.sub(r"(?m)^\[?\w+|d30x0|sensicam|true", lambda m: m[0].upper(), text),
    "decimal comma": lambda text: text.replace("0.25", "0,25  # seconds"),
    "backslash": lambda text: text.replace("tables/new", "tables\\new"),
    "escaped backslash": lambda text: text.replace("tables/new", "tables\\\\new"),
    "no quotes": lambda text: text.replace('"', ""),
    "quoted numbers": lambda text: text.replace("0.25", '"0.25"'),
    "curly quotes": lambda text: re.sub(r'"(.*)"', r"“\1”", text),
    "hyphens and spaces": lambda text: text.replace("settling_s", "\tsettling-s").replace("e_t", "e t"),
}


@pytest.mark.parametrize("form", AS_TYPED)
def test_a_file_as_people_type_it_means_the_same_and_installs(load, write, tmp_path, form):
    clean, typed = load(REAL), AS_TYPED[form](REAL)
    assert typed != REAL
    assert load(typed) == clean
    assert load_rig_file(install_rig(write(typed), tmp_path / "study")).fingerprint == clean.fingerprint


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("settling_s", "setling_s", "line 6: filter.setling_s is not a setting. Did you mean settling_s?"),
        ("settling_s", "settling_ms", "Did you mean settling_s?"),
        ("[camera]", "[camra]", "line 9: camra is not a setting. Did you mean camera?"),
        ("settling_s", "limit_s", "Did you mean limit_s under [lamp]?"),
        ("settling_s", "xyzzy", "Choose from driver, settling_s, port"),
        ("[sweep]", "[simulator.filter_faults]\ngarbge = 1\n[sweep]", "Did you mean garbage?"),
        ("[sweep]", "[simulator.filter_faults]\nlost = 5\n[sweep]", "chances from 0 to 1"),
        ('"d30x0"', '"varispek"', "line 3: filter.driver: No driver called 'varispek' is installed"),
        ("0.25", "1,250", "line 6: 1,250 could be a decimal or thousands"),
        ("0.25", "100", "line 6: filter.settling_s is 100"),
        ("0.25", "nan", "line 6: filter.settling_s"),
        ("0.25", "true", "Write a number"),
        ("0.25", "0.25 s", "line 6: filter.settling_s is '0.25 s'"),
        ("0.25", "0.25\nSettling_s = 1", "line 7: Cannot overwrite"),
        ("0.25", "[" * 5000, "nested too deeply"),
        ('"COM3"', '"COM3', "line 4: "),
        ('"COM3"', '""', "port is blank"),
        ('"COM3"', '"sim"', "Did you mean one of simulated"),
        ('"COM3"', '"simulated"', "has its own voltages"),
        ('"COM3"', '"GPIB0::5::INSTR"', "not a serial port or a raw socket"),
        ('voltage_table = "tables/new.csv"', "", "voltage_table is missing"),
        ("new.csv", "gone.csv", "gone.csv: it or its folder does not exist"),
        ("interpolate = true", "range_nm = [500, 600]", "line 7: filter.range_nm is not a setting"),
        ('driver = "d30x0"', "", "line 2: filter.driver is missing"),
        ('"sensicam"', '"pco"\nsimulated = true', "camera.simulated: This driver cannot be simulated"),
        ('"sensicam"', '"pco"\ninterface = ""', "camera.interface"),
        ('"sensicam"', '"micromanager"', "either config_file"),
        ("[sweep]", '[lamp]\nport = "COM4"\n[sweep]', "port is for a supply"),
        ("[sweep]", "[calibration]\nframes = 1\n[sweep]", "calibration.frames is 1"),
        ("[sweep]", "[calibration]\nwhite_reflectance = 99\n[sweep]", "white_reflectance is 99"),
        ("[500, 600]", "[500, 500]", "repeats a band"),
        ("[500, 600]", "[0.5, 0.6]", "line 13: sweep.bands_nm"),
        ("bands_nm = [500, 600]", "step_nm = 0.001", "1 to 4096 bands"),
        ("version = 1", "version = 2\nnovelty = 1", "Upgrade palmlab"),
        ("version = 1", "#" * 200_000, "over 100 kB"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_with_its_place(load, old, new, message):
    with pytest.raises(InputError, match=r"my rig\.toml") as refusal:
        load(REAL.replace(old, new))
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_every_mistake_is_reported_at_once(load):
    with pytest.raises(InputError) as refusal:
        load(REAL.replace("port", "prot").replace("sensicam", "sensycam") + "[lamp]\nlimit_s = 0\n")
    assert re.findall(r"line (\d+)", str(refusal.value)) == ["4", "10", "15"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_encoding_that_notepad_offers(load, encoding):
    assert load(f"# At 25 °C\n{REAL}".replace("\n", "\r\n").encode(encoding)) == load(REAL)


@pytest.mark.parametrize(
    "line",
    ["a" + ".a" * 40_000 + " = 1", "[a" + ' . "a"' * 15_000 + "]", "x = {a" + ".'a'" * 20_000 + " = 1}"],
    ids=["key", "table", "inline"],
)
def test_a_key_of_thousands_of_parts_is_refused_unparsed(load, line):
    with pytest.raises(InputError, match="line 2: this name has too many dots"):
        load(f"version = 1\n{line}")


def test_a_makers_profile_can_be_changed_in_part(load):
    kurios = SMALL.replace("d30x0", "kurios")
    profile = load(kurios + '[filter.profile]\nSetup = ["OM=1", "BW=4"]').filter.profile
    assert (profile.setup, profile.tune) == (("OM=1", "BW=4"), "WL={nm}")
    with pytest.raises(InputError, match=r"line 12: .* Did you mean wavelength_query\?"):
        load(kurios + '[filter.profile]\nwavelenght_query = "WL?"')


@pytest.mark.parametrize(
    "properties",
    ["[Camera.Properties]\nPixel Type = 16bit", 'properties = { "Pixel Type" = "16bit" }'],
)
def test_micro_managers_names_keep_their_spelling(load, properties):
    camera = f'[camera]\ndriver = "micromanager"\nadapter = "A"\ndevice = "B"\n{properties}'
    assert load(REAL.split("[camera]")[0] + camera).camera.properties == {"Pixel Type": "16bit"}


@pytest.mark.parametrize(("camera", "simulated"), [("Demo", True), ("Real", False)])
def test_a_demo_camera_in_a_configuration_file_is_simulated(load, write, camera, simulated):
    write(
        f"Device,Demo,DemoCamera,DCam\r\nDevice,Real,PVCAM,C\r\nProperty,Core,Camera,{camera}\r\n", "mm.cfg"
    )
    assert load(REAL.replace('"sensicam"', '"micromanager"\nconfig_file = "mm.cfg"')).simulated == simulated


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ("COM3", "COM7", False),
        ("[500, 600]", "[500]", False),
        ("[sweep]", "[lamp]\nlimit_s = 20\n[calibration]\nmax_age_h = 2\n[sweep]", False),
        ("0.25", "0.2", True),
        ("true", "false", True),
        ('"sensicam"', '"sensicam"\nem_gain = 2', True),
        ('"sensicam"', '"sensicam"\ncrop_origin = [0, 10]', True),
        ('"sensicam"', '"sensicam"\nsimulated = true', True),
        ("[sweep]", "[calibration]\nwhite_reflectance = 0.5\n[sweep]", True),
    ],
)
def test_the_fingerprint_follows_what_changes_frames(load, old, new, stale):
    assert (load(REAL).fingerprint != load(REAL.replace(old, new)).fingerprint) == stale


def test_the_fingerprint_follows_the_voltages_and_not_their_spelling(load, write):
    before = load(REAL).fingerprint
    write(
        "\ufeffFilter 7\r\n\r\nWavelength (nm);V1;V2;V3;V4\r\n600;1,75;3;;\r\n500;1,5;2,25;;\r\n",
        "tables/new.csv",
    )
    assert load(REAL).fingerprint == before
    write(VOLTAGES.replace("1.75", "1.76"), "tables/new.csv")
    assert load(REAL).fingerprint != before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.75", "1750", "line 3: v1 is 1750"),
        ("1.75", "", "line 3: v1 is empty"),
        ("600", "500", "line 3: 500 nm already has other voltages"),
        ("600", "0.6", "line 3: 0.6 is not a wavelength"),
        ("1.75,3", "1.5,2.25", "line 3: 600 nm has the voltages of 500 nm"),
        ("v2", "volts2", "no column is headed v2"),
    ],
)
def test_a_bad_voltage_table(write, old, new, message):
    with pytest.raises(InputError, match=message):
        read_voltage_table(write(VOLTAGES.replace(old, new), "v.csv"))


def test_an_installed_rig_stands_alone_and_keeps_its_comments(load, write, tmp_path):
    text = REAL.replace("version = 1", "# Ours.").replace('"sensicam"', '"sensicam"\ndll = "pcö/sen_cam.dll"')
    before = load(text)
    installed = install_rig(write(text), tmp_path / "study")
    (tmp_path / "tables/new.csv").unlink()
    after = load_rig_file(install_rig(installed, installed.parent))
    assert after.filter.table == before.filter.table
    assert after.filter.table.volts == ((1.5, 2.25), (1.75, 3))
    assert after.camera.dll == tmp_path / "pcö/sen_cam.dll"
    assert all(part in installed.read_text("utf-8") for part in ("# Ours.", "version = 1"))
    assert len(list(installed.parent.iterdir())) == 2


def test_a_bad_rig_does_not_replace_a_good_one(write, tmp_path):
    installed = install_rig(example_rigs()["simulated"], tmp_path / "study")
    before = installed.read_bytes()
    with pytest.raises(InputError):
        install_rig(write(REAL), installed.parent)
    assert [path.read_bytes() for path in installed.parent.iterdir()] == [before]


SCRAPS = ["", "\n", "=", '"', "'", "\\", "[", "]", "{", "}", ",", ".", "#", "-", "0", "1e999", "é", "\0", "²"]
SCRAPS += [
    "[filter.profile]",
    "[[filter]]",
    "[lamp.commands]",
    "profile=1",
    "properties",
    "{a=1}",
    "9" * 5000,
]


@settings(max_examples=400, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from([REAL, *(path.read_text("utf-8") for path in example_rigs().values())]),
    st.lists(st.tuples(st.randoms(use_true_random=True), st.sampled_from(SCRAPS)), min_size=1, max_size=3),
)
def test_any_damage_gives_a_rig_or_a_message(load, write, tmp_path, text, edits):
    for random, scrap in edits:
        at = random.choice([found.end() for found in re.finditer(r'\n|= |"|\w\b', text)])
        text = text[:at] + scrap + text[at + random.choice([0, 1, 5]) :]
    config = None
    with suppress(PalmlabError):
        config = load(text)
    if config:
        assert load_rig_file(install_rig(write(text), tmp_path / "study")).fingerprint == config.fingerprint
