"""Where palmlab keeps what belongs to a user and to no study."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import platformdirs

HOME_VARIABLE = "PALMLAB_HOME"
_USUAL: dict[str, Callable[..., Path]] = {
    "log": platformdirs.user_log_path,
    "state": platformdirs.user_state_path,
    "config": platformdirs.user_config_path,
}


def user_folder(kind: Literal["log", "state", "config"]) -> Path:
    """Return the system's usual folder of this kind, or one inside `PALMLAB_HOME` if that is set."""
    home = os.environ.get(HOME_VARIABLE)
    return Path(home) / kind if home else _USUAL[kind]("palmlab", appauthor=False)
