"""Keeping a second palmlab away from real devices."""

import hashlib
import os
import re
from contextlib import ExitStack

from platformdirs import user_state_path

from palmlab.rig.config import RigConfig
from palmlab.storage.atomic import disk_errors
from palmlab.storage.locks import hold


def hold_devices(config: RigConfig, stack: ExitStack) -> None:
    """A lock for each real device, since two rig files may share only one."""
    wired = [device for device in (config.filter, config.lamp) if device.port and not device.simulated]
    names = {port_name(device.port).casefold(): device.port for device in wired}
    if config.camera.is_real:
        names[config.camera.address] = "camera"
    folder = user_state_path("palmlab", appauthor=False) / "locks"
    for address, name in sorted(names.items()):
        with disk_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256(address.encode()).hexdigest()[:16]
        stack.enter_context(hold(folder / f"device-{digest}.lock", f"the rig ({name})"))


def port_name(address: str) -> str:
    """One name for a port, whether it is given by a link, as a VISA resource or as Windows prints it.

    >>> port_name("ASRL3::INSTR"), port_name("ASRLCOM3::INSTR")
    ('COM3', 'COM3')
    """
    if visa := re.fullmatch(r"ASRL(.+)::INSTR", address, re.IGNORECASE):
        address = f"COM{visa[1]}" if visa[1].isdigit() else visa[1]
    return os.path.realpath(address) if address.startswith("/") else address.removeprefix("\\\\.\\")
