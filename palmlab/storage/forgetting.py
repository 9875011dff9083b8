"""Taking every trace of a volunteer out of the registry."""

import re
import sqlite3

_THEIRS = """
WITH RECURSIVE theirs (slot, id, digest) AS (
    SELECT slot, id, digest FROM cubes WHERE volunteer = ?1
    UNION SELECT cubes.slot, cubes.id, cubes.digest FROM theirs JOIN cubes
    ON origin = 'replayed' AND (replay_of = theirs.slot OR cubes.digest = theirs.digest)
)
"""
_SOMEBODY = "a withdrawn volunteer"


def forget(db: sqlite3.Connection, volunteer: int) -> tuple[int, list[str]]:
    """Delete a volunteer's rows, and return the number of their cubes and the paths of their exports.

    Replays of their cubes go too, whoever they are filed under.
    """
    cubes = db.execute(f"{_THEIRS} SELECT id FROM theirs", [volunteer]).fetchall()
    exports = db.execute(
        f"""{_THEIRS} SELECT path FROM exports JOIN theirs ON cube = slot
        UNION SELECT path FROM listings WHERE last_volunteer >= ?1 ORDER BY path""",
        [volunteer],
    ).fetchall()
    (key,) = db.execute("SELECT key FROM volunteers WHERE id = ?", [volunteer]).fetchone()
    db.executemany("REPLACE INTO unwanted (id) VALUES (?)", cubes)
    db.executemany("DELETE FROM cubes WHERE id = ?", cubes)
    db.execute("DELETE FROM volunteers WHERE id = ?", [volunteer])
    # What is left of others may name them: a relabelled import, a verdict, or a reason that somebody typed.
    db.execute("UPDATE cubes SET imported_as = NULL WHERE instr(imported_as, ?) = 1", [f"{key} "])
    name = re.compile(rf"(?<![\w.-])\"?{' *'.join(map(re.escape, key))}\"?(?![\w-]|\.\w)", re.IGNORECASE)
    db.create_function("without_name", 1, lambda text: name.sub(_SOMEBODY, text))
    naming = "reason != '' AND reason != without_name(reason)"
    for table in ("cubes", "audit"):
        db.execute(f"UPDATE {table} SET reason = without_name(reason) WHERE {naming}")
    return len(cubes), [path for (path,) in exports]
