"""The rotating log. It names cubes by their random ids, and holds no pixels, templates or volunteers' IDs."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from palmlab.core.errors import CalibrationError, DeviceError, PalmlabError, StorageError
from palmlab.core.user_folders import user_folder


def log_path() -> Path:
    """Return where this user's log lies."""
    return user_folder("log") / "palmlab.log"


def start_log() -> None:
    """Send palmlab's log to its rotating file, if that can be written. A second call does nothing."""
    logger = logging.getLogger("palmlab")
    if logger.handlers:
        return
    logging.raiseExceptions = False  # A full disk or a second palmlab must not make a log line a fault.
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.NullHandler())
    with suppress(OSError):
        log_path().parent.mkdir(0o700, parents=True, exist_ok=True)
        handler = RotatingFileHandler(log_path(), maxBytes=1_000_000, backupCount=3, encoding="utf-8")
        handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
        logger.addHandler(handler)
        logging.getLogger("palmlab_drivers").addHandler(handler)


def explain(error: BaseException, remedies: Mapping[str, str]) -> str:
    """Log an error, and return what to tell the user, with its remedy as `remedies` words it."""
    logger = logging.getLogger("palmlab")
    if isinstance(error, PalmlabError):
        # Other messages may quote what the user typed, or a path that a volunteer's ID is part of.
        of_the_rig = isinstance(error, DeviceError | CalibrationError)
        cause = error.__cause__ if isinstance(error, StorageError) else None
        logger.warning("%s %s", type(error).__name__, error if of_the_rig else getattr(cause, "strerror", ""))
        return f"{error.cause} {remedies.get(error.remedy, error.remedy)}".strip()
    if isinstance(error, OSError) and error.strerror:
        logger.warning("%s", error.strerror, exc_info=not error.filename)
        return f"Cannot use {error.filename or 'a file or device'}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, or use fewer bands."
    logger.error("Unexpected fault", exc_info=error)
    return (
        f"palmlab met a fault of its own ({type(error).__name__}: {error}). Check the study, "
        f"and report the fault with {log_path()}."
    )
