"""The errors that palmlab raises on purpose. Each message names the cause and the remedy."""


class PalmlabError(Exception):
    """A fault or refusal that is shown to the user as it stands, with no traceback."""


class InputError(PalmlabError):
    """A file, label or option cannot be used as given."""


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

    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)
