"""Keeping a second palmlab away from real devices."""

import hashlib
from contextlib import ExitStack

from palmlab.core.user_folders import user_folder
from palmlab.rig.config import RigConfig
from palmlab.storage.atomic import disk_errors
from palmlab.storage.locks import hold
from palmlab_drivers.settings import WiredSettings
from palmlab_drivers.transports.ports import port_name


def hold_devices(config: RigConfig, stack: ExitStack) -> None:
    """Lock each real device until `stack` closes, or raise `BusyError`. Two rig files may share only one."""
    names: dict[str, str] = {}
    for name, device in {"filter": config.filter, "lamp": config.lamp, "camera": config.camera}.items():
        if device.is_real and isinstance(device, WiredSettings):
            names |= {port_name(device.port).casefold(): device.port} if device.port else {}
        elif device.is_real:
            names[device.address] = name
    folder = user_folder("state") / "locks"
    for address, name in sorted(names.items()):
        with disk_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256(address.encode()).hexdigest()[:16]
        stack.enter_context(hold(folder / f"device-{digest}.lock", f"the rig ({name})"))
