"""One file to send with a question about a rig. It holds no image, and nothing about any volunteer."""

import platform
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from palmlab.core.errors import InputError, PalmlabError
from palmlab.core.version import __version__
from palmlab.rig.doctor import Check, check_toml
from palmlab.rig.typed_toml import parse_toml, rig_text
from palmlab.station.doctor import study_checks
from palmlab.storage.atomic import refuse_to_replace, replacing
from palmlab.study.exports import require_outside_records
from palmlab.study.folder import StudyFolder

_REMARK = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*')|#.*""")  # Or a string, which is kept.


def save_support_bundle(
    study: StudyFolder,
    path: Path,
    draft: str | None = None,
    earlier: Sequence[str] = (),
    *,
    overwrite: bool = False,
) -> list[Check]:
    """Test the rig, and zip its file, the versions, the wire transcript and the findings. Return those.

    A `draft` takes the place of the study's rig file, and `earlier` lines begin the transcript.
    Raise `PalmlabError` if `path` is no new .zip file.
    """
    if path.suffix.lower() != ".zip":
        raise InputError(f"{path} cannot be a support bundle.", "End its name in .zip.")
    require_outside_records(path.expanduser().resolve())
    refuse_to_replace(path, overwrite)
    files, transcript = {"versions.txt": _versions()}, list(earlier)

    def read() -> str:
        files["rig.toml"] = rig_text(study.rig_file) if draft is None else draft
        return files["rig.toml"]

    checks = check_toml(lambda: parse_toml(read(), study.rig_file), study.rig_file, transcript.append)
    checks += study_checks(study)
    files |= {"doctor.txt": "\n".join(map(str, checks)), "transcript.txt": "\n".join(transcript)}
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, text in _without_names(files, study).items():
            bundle.writestr(name, text + "\n")
    return checks


def _versions() -> str:
    packages = sorted({f"{package.name} {package.version}" for package in distributions()}, key=str.lower)
    python = f"Python {platform.python_version()} ({platform.architecture()[0]})"
    return "\n".join([f"palmlab {__version__}", python, platform.platform(), "", *packages])


def _without_names(files: dict[str, str], study: StudyFolder) -> dict[str, str]:
    """A folder's name, or a remark in the rig file, may hold a person's name or a volunteer's ID."""
    files = {
        name: _REMARK.sub(lambda found: found[1] or "", text) if name == "rig.toml" else text
        for name, text in files.items()
    }
    hidden = {
        re.escape(spelling): mark
        for folder, mark in ((study.folder, "<study>"), (Path.home(), "<home>"))
        for spelling in (str(folder), folder.as_posix(), str(folder).replace("\\", "\\\\"))
        if folder.parent != folder
    }
    with suppress(PalmlabError):  # A damaged registry is no reason to go without help.
        # An ID of digits alone cannot be told from a setting, which must stay as it is.
        subjects = [v.subject for v in study.registry.volunteers() if not v.subject.isdigit()]
        if subjects:
            hidden[rf"(?<![^\W_])(?:{'|'.join(map(re.escape, subjects))})(?![^\W_])"] = "<id>"
    for pattern, mark in hidden.items():
        files = {name: re.sub(pattern, mark, text, flags=re.IGNORECASE) for name, text in files.items()}
    return files
