def test_live_and_from_a_file(operator, study):
    space = operator.open(study.folder)
    page, simulator = space.identify, space.live.simulator
    operator.click("5   Identify")
    operator.choose(simulator.who, "PAA")
    operator.choose(simulator.hand, "Right hand")
    operator.click(page.button)
    operator.reads("Match: PAA, right hand (SIMULATED)")
    tiles = [tile for tile in page.candidates.tiles if tile.isVisible()]
    assert [tile.name.text() for tile in tiles[:2]] == ["This palm", "✓ PAA"]
    assert len(tiles) == 5
    assert not any(tile.image.pixmap().isNull() for tile in tiles)

    operator.choose(simulator.mishap, "Fake: a print")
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
