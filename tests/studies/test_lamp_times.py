import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from palmlab.core.errors import InputError
from palmlab.core.records import Settings
from palmlab.storage.database import transaction
from palmlab.study.folder import StudyFolder
from palmlab.study.settings import adopt_bands, change_settings
from palmlab.study.visits import roster
from palmlab.study.volunteers import enrol
from palmlab.study.withdrawal import withdraw
from tests.support import ok


def ask(study, query):
    with closing(sqlite3.connect(study.registry.path)) as db:
        return db.execute(query).fetchall()


def test_lamp_times_add_up_by_visit_and_go_with_a_withdrawal(empty):
    registry = empty.registry
    enrol(empty, "P 1", "v1")
    revision = registry.revision()
    for subject, session, seconds in [("p1", 1, 10), ("P 1", 1, 2.54), ("p1", 3, 4), ("nobody", 1, 9)]:
        registry.add_lamp_time(subject, session, seconds)
    assert registry.revision() == revision
    assert registry.lamp_times_s() == {("P 1", 1): 12.54, ("P 1", 3): 4}
    assert roster(empty)[0].lamps_s == {1: 12.54, 3: 4}
    (row,) = ok("roster", empty.folder)["volunteers"]
    assert (row["lamps_1_s"], row["lamps_2_s"]) == (12.5, None)

    registry.note("lamps", "cut off", "p1")
    registry.note("lamps", "overrun", "nobody")
    assert [(e.subject, e.detail) for e in registry.audit("lamps")] == [("P 1", "cut off"), ("", "overrun")]
    withdraw(empty, "p1")
    assert [entry.detail for entry in registry.audit("lamps")] == ["overrun"]
    assert not ask(empty, "SELECT * FROM lamp_times")


def test_version_1_is_read_unchanged_and_migrated_by_its_first_write(tmp_path, empty):
    stored = Path(__file__).parents[1] / "fixtures/version-1/study"
    study = StudyFolder.open(shutil.copytree(stored, tmp_path / "old"))
    before, cubes = study.registry.path.read_bytes(), study.registry.cubes()
    assert roster(study)[0].lamps_s == {}
    with pytest.raises(KeyError), transaction(study.registry.path):
        raise KeyError
    assert study.registry.path.read_bytes() == before
    study.registry.add_lamp_time(cubes[0].subject, 1, 3)
    assert study.registry.lamp_times_s() == {(cubes[0].subject, 1): 3}
    assert study.registry.cubes() == cubes
    assert ask(study, "PRAGMA user_version") == [(2,)]
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert ask(study, schema) == ask(empty, schema)


def test_an_older_field_named_like_a_lamp_column_keeps_working(empty):
    with pytest.raises(InputError, match="already"):
        change_settings(empty, fields=("Lamps_1_s",))
    empty.registry.save_settings(Settings(fields=("lamps_1_s",)), "from an older palmlab")
    change_settings(empty, revisit_days=3)
    enrol(empty, "P1", "v1", {"lamps_1_s": "mine"})
    empty.registry.add_lamp_time("P1", 1, 5)
    (row,) = ok("roster", empty.folder)["volunteers"]
    assert (row["lamps_1_s"], row["lamps_1_s (measured)"]) == ("mine", 5)


def test_adopting_bands_leaves_the_check_for_fakes_alone(empty):
    assert not adopt_bands(empty, [700], check_fakes=False).check_fakes
    assert not adopt_bands(empty, [960]).check_fakes
