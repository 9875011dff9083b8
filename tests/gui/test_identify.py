import re

from palmlab.core.cube import ArrayCube
from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.station.calibrate import calibrate
from palmlab.station.station import Station
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab.study.settings import change_settings
from tests.support import ok

ROOM_PX = (910 - 144, 480 - 70)  # The smallest window, less its bars and margins.


def fits(operator):
    least = operator.space.identify.minimumSizeHint()
    return least.width() <= ROOM_PX[0] and least.height() <= ROOM_PX[1]


def test_live_and_from_a_file(operator, study):
    space = operator.open(study.folder)
    page, simulator = space.identify, space.live.simulator
    operator.click("5   Identify")
    operator.choose(simulator.who, "PAA")
    operator.choose(simulator.hand, "Right hand")
    headline, line = operator.sweep()
    assert headline == "✓ Match: PAA, right hand (SIMULATED)"
    assert re.fullmatch(r"\d\d:\d\d:\d\d  Distance 0.\d+, limit 0.\d+.", line)
    assert not page.candidates.isVisible()
    assert fits(operator)

    operator.until(lambda: not space.feed.tracker.lift_needed)  # The answer outlasts its own hand.
    operator.click("Details")
    tiles = [tile for tile in page.candidates.tiles if tile.isVisible()]
    assert [tile.name.text() for tile in tiles[:2]] == ["This palm", "✓ PAA"]
    assert len(tiles) == 5
    assert not any(tile.image.pixmap().isNull() for tile in tiles)
    assert "false match" in page.candidates.reasons.toPlainText()
    assert "water dip" in page.candidates.reasons.toPlainText()
    assert fits(operator)

    operator.choose(simulator.mishap, "Fake: a worn patch")  # Another hand arrives.
    operator.until(lambda: "Match" not in operator.screen())
    assert space.live.isVisible()
    assert operator.sweep()[0].startswith("✕ Fake")

    operator.type("PBB ", page.claimed)  # In a text field, Space is a space.
    assert not page.armed
    operator.key("Return")
    assert operator.sweep()[0].startswith("✕ No match")

    operator.click("From a file")
    operator.name_file(study.cube_path(study.registry.cubes("PBB")[0].cube_id))
    operator.click("Verify")
    operator.reads("Match: PBB, left hand")
    assert len(study.registry.cubes()) == 4


def test_a_doubt_has_the_hand_placed_again_and_names_nobody(operator, study):
    with Station(study, real_time=False) as station:
        calibrate(station, SimulatedOperator(), Monitor(), bands_nm=range(420, 1101, 20))
    page = operator.open(study.folder).identify
    operator.click("5   Identify")
    operator.choose(page.live.simulator.mishap, "Fake: gelatine")
    assert operator.sweep()[0] == "! No answer yet: place the hand again"
    assert page.answer is None
    assert fits(operator)
    operator.reads("Fake: this is not living skin")
    assert operator.sweep()[0].startswith("✓ Match")

    operator.choose(page.live.simulator.mishap, "Fake: gelatine")
    assert operator.sweep()[0].startswith("! No answer yet")
    assert page.claimed.isReadOnly()
    operator.key("Escape")
    operator.until(lambda: "No answer yet" not in operator.screen() and not page.claimed.isReadOnly())


def test_a_palm_under_two_ids_is_ambiguous(operator, study, tmp_path):
    first = study.registry.cubes("PAA")[0]
    (tmp_path / "more").mkdir()
    with CubeFile(study.cube_path(first.cube_id)) as cube:
        write_cube(
            tmp_path / "more/PCC_left_1.h5",
            ArrayCube(cube.array(), cube.wavelengths_nm, references=cube.references),
        )
    ok("import", study.folder, tmp_path / "more", "--pattern", "{subject}_{hand}_{sample}.h5")
    page = operator.open(study.folder).identify
    operator.click("5   Identify")
    operator.choose(page.live.simulator.who, "PAA")
    headline, _ = operator.sweep()
    assert re.fullmatch(r"! Ambiguous: it matches (PAA and PCC|PCC and PAA) \(SIMULATED\)", headline)
    operator.click("Details")
    assert {tile.name.text() for tile in page.candidates.tiles[1:3]} == {"! PAA", "! PCC"}


def test_a_rig_without_the_bands_gives_no_green_match(operator, study):
    with Station(study, real_time=False) as station:
        calibrate(station, SimulatedOperator(), Monitor(), bands_nm=[700, 880])
    space = operator.open(study.folder)
    operator.click("5   Identify")
    operator.reads("needs a band in 960-990 nm and in 1030-1100 nm")
    assert fits(operator)

    space.session.set_settings(change_settings(space.session.study, check_fakes=False))
    assert operator.sweep()[0] == "! Match: PBB, left hand (not checked for fakes) (SIMULATED)"
