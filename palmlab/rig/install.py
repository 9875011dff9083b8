"""Putting a rig file into a study, and the examples to start from."""

from pathlib import Path
from typing import Any

import palmlab_calibration
from palmlab.rig.config import parse_rig
from palmlab.rig.typed_toml import plain_key, read_toml
from palmlab.storage.atomic import disk_errors, replacing, sha256_of, write_private

RIG_FILE = "rig.toml"
_EXAMPLES = Path(palmlab_calibration.__file__).with_name("rigs")


def example_rigs() -> dict[str, Path]:
    """The example rig files by name."""
    return {path.stem: path for path in sorted(_EXAMPLES.glob("*.toml"))}


def example_files() -> list[Path]:
    """The example rig files, and the tables that they name."""
    return sorted(_EXAMPLES.iterdir())


def install_rig(source: Path, folder: Path) -> Path:
    """Check `source`, then copy it and its voltage table into `folder`.

    A rig that is already there stays whole until the new one replaces it.
    """
    import tomlkit  # Not at every start.

    toml = read_toml(source)
    config = parse_rig(toml, source)
    with disk_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    document = tomlkit.parse(toml.text)
    for name in list(document):
        if plain_key(name) in ("filter", "camera"):
            section: Any = document[name]
            for key in list(section):
                if isinstance(path := getattr(getattr(config, plain_key(name)), plain_key(key), None), Path):
                    section[key] = (
                        _copy_table(path, folder) if plain_key(key) == "voltage_table" else str(path)
                    )
    if "version" not in toml.values:
        document["version"] = config.version
    with replacing(folder / RIG_FILE) as temporary:
        temporary.write_text(tomlkit.dumps(document), encoding="utf-8")
    return folder / RIG_FILE


def _copy_table(table: Path, folder: Path) -> str:
    """Named by its content, so that it never overwrites the table of the rig before."""
    name = f"voltages-{sha256_of(table)[:8]}{table.suffix.lower()}"
    with disk_errors(table):
        write_private(folder / name, table.read_bytes())
    return name
