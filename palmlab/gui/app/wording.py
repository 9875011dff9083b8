"""The window's own words: a session is a visit, and a remedy names a page."""

import re

from palmlab.core.errors import Remedy
from palmlab.core.labels import Label

REMEDIES: dict[str, str] = {
    Remedy.ADD_FAKE_BANDS: "Add that to the rig file's bands and calibrate again, on Set up. "
    "Or untick the check for fakes, on Study.",
    Remedy.ALLOW_RELABEL: "Import it under that label, and correct the label in Review.",
    Remedy.CALIBRATE: "Calibrate first, on Set up.",
    Remedy.CHECK_STUDY: "On Study, check every cube.",
    Remedy.DEFINE_FIELD: "Add it to the optional fields, on Study.",
    Remedy.GIVE_WAVELENGTHS: "Import it, and give them in order under Wavelengths.",
    Remedy.GIVE_WAVELENGTHS_OR_AXES: "Import it, and fill in Wavelengths or Axes.",
    Remedy.NAME_AXES: "Import it, and give their order under Axes, as in row, column, band.",
    Remedy.NAME_DATASET: "Import it, and give its name under Dataset.",
    Remedy.KEEP_COUNTS: "Untick Reflectance.",
    Remedy.REBUILD: "Choose Rebuild, on the first screen. It needs no backup.",
    Remedy.RESTORE: "Close the study, and choose Restore to mend it from a backup.",
    Remedy.PLACE_AGAIN: "Nothing was stored. Shift+Space sweeps anyway.",
    Remedy.SAY_CROPPED: "If it is cropped to the palm already, tick that box.",
    Remedy.SET_RIG: "Choose one on Set up.",
    Remedy.TEST_RIG: "Test the rig, on Set up.",
}


def name_of(label: Label, gap: str = ", ") -> str:
    hand = f" {label.hand}" if label.hand else ""
    return f"{label.subject}{hand}{gap}visit {label.session}, sample {label.sample}"


def with_visits(text: str) -> str:
    """Return a text from below the window, with each label in it worded as `name_of` would."""
    return re.sub(r", session (?=\d+, sample \d)", ", visit ", text)
