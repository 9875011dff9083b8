"""The errors that palmlab raises on purpose. Each has a cause and, where there is one, a remedy."""

from enum import StrEnum


class Remedy(StrEnum):
    """Remedies that are followed differently in each front end, which may word them its own way.

    The values name no flag and no page, and are what the Python API says.
    """

    ADD_FAKE_BANDS = "Add that to the rig file's bands and calibrate again, or switch the check off."
    ALLOW_OVERWRITE = "Choose another name, or allow it to be replaced."
    ALLOW_RELABEL = "Import it under that label, or allow it to be given another."
    CALIBRATE = "Calibrate first."
    CALIBRATE_WHITE = "Take the white step, and then the dark one."
    CHECK_STUDY = "Check the study, or open it again."
    CHOOSE_UNITS = "Choose which units to use, or import them all in the same units."
    CREATE_STUDY = "Check the name and that its disk is connected, or make a new study."
    DEFINE_FIELD = "Add it to the fields in the study's settings."
    GIVE_PATTERN = "Give a manifest alone, or a folder with a pattern such as {subject}_{hand}_{sample}.jpg."
    GIVE_WAVELENGTHS = "Give its wavelengths, in the order of its bands."
    GIVE_WAVELENGTHS_OR_AXES = "Give its wavelengths, or the order of its axes."
    KEEP_COUNTS = "Write it as counts."
    LIST_CUBES = "Take its name from the study's list of cubes."
    NAME_AXES = "Give the order of its axes, such as row,column,band."
    NAME_BANDS = (
        "Give each its wavelength, as in red=660,nir=880, or list them in the order of their numbers."
    )
    NAME_DATASET = "Say which dataset it is."
    NAME_HAND = "Say which hand."
    NAME_WAVELENGTH = "Say which wavelength it is."
    GIVE_IDENTITY = "Give the file that holds its secret key."
    GIVE_RECIPIENT = "Give the public key that it was made with."
    REBUILD = "Rebuild the study, which needs no backup."
    RESTORE = "Restore it from a backup."
    PLACE_AGAIN = "Nothing was stored."
    SAY_CROPPED = "If it is cropped to the palm already, say that it is an ROI."
    IMPORT_CROPPED = "If the images are cropped already, import them into a new study as ROIs."
    SET_RIG = "Give it the simulated rig or a rig file."
    TEST_RIG = "Test the rig, then try again."


class PalmlabError(Exception):
    """A fault or refusal that is shown to the user with no traceback: its cause, then its remedy."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class InputError(PalmlabError):
    """A file, label or option cannot be used as given."""


class SettingError(InputError, ValueError):
    """A mistake in a rig file. Raised in a validator, it is reported with the file and the line."""


class HandError(InputError):
    """The hand under the lamps cannot be swept as it is. Nothing is wrong with the rig."""


class StorageError(PalmlabError):
    """A file could not be written, or is not what was written."""


class BusyError(PalmlabError):
    """Another process holds the study or the rig."""


class CalibrationError(PalmlabError):
    """A calibration is missing or stale, or could not be measured."""


class RoiError(PalmlabError):
    """No palm could be located. The message says why, in words an operator can act on."""


class DeviceError(PalmlabError):
    """A device refused, or answered wrongly. It may work at the next try."""


class DeviceTimeout(DeviceError):
    """A device did not answer in time."""


class DeviceDisconnected(DeviceError):
    """A device is gone, and must be opened again."""


class Cancelled(PalmlabError):
    """The user stopped the work."""

    def __init__(self, cause: str = "Cancelled.") -> None:
        super().__init__(cause)
