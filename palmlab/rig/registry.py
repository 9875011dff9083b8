"""The drivers that are installed, by the name that `driver` takes. Each is loaded when it is first named."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from inspect import isabstract
from typing import Any

from pydantic import ValidationError, ValidationInfo

from palmlab.core.errors import SettingError
from palmlab_drivers.cameras.base import CameraSettings
from palmlab_drivers.settings import DriverSettings, FilterSettings

_installed = cache(entry_points)


@dataclass(frozen=True)
class DriverGroup:
    """An entry-point group, whose entries are subclasses of `base`: settings that can open their device."""

    group: str
    base: type[DriverSettings]

    def names(self) -> list[str]:
        """Return every driver's name, loading none."""
        return sorted({entry.name.lower() for entry in self._entries()})

    def model(self, name: str) -> type[DriverSettings]:
        """Return a driver's settings model. Raise `SettingError` if it is unknown or cannot be loaded."""
        entries = [entry for entry in self._entries() if entry.name.lower() == name]
        # No package can change what a released rig file means.
        entries = [entry for entry in entries if is_built_in(entry.module)] or entries
        if not entries:
            remedy = f"Choose from {', '.join(self.names())}, or install the package that brings it."
            raise SettingError(f"No driver called {name[:80]!r} is installed.", remedy)
        origin = " and ".join(sorted(entry.module for entry in entries))
        if len(entries) > 1:
            raise SettingError(f"{origin} each have a driver called {name}.", "Uninstall all but one.")
        try:
            model = entries[0].load()
            if not (isinstance(model, type) and issubclass(model, self.base)) or isabstract(model):
                raise TypeError(f"{entries[0].value} is not a {self.base.__name__} with an open method")
            model.model_rebuild()
        except (Exception, SystemExit) as error:
            cause = f"The {name} driver in {origin} cannot be loaded ({type(error).__name__}: {error})."
            raise SettingError(cause, "Repair that package, or choose another driver.") from error
        return model

    def models(self) -> dict[str, type[DriverSettings] | SettingError]:
        """Load every driver. Return its settings model by name, or the error that says why it has none."""
        found: dict[str, type[DriverSettings] | SettingError] = {}
        for name in self.names():
            try:
                found[name] = self.model(name)
            except SettingError as error:
                found[name] = error
        return found

    def validate(self, table: Any, info: ValidationInfo) -> Any:
        """Validate a rig file's table by the model of the driver that it names, as a pydantic validator."""
        if not isinstance(table, dict):
            return table
        name = str(table.get("driver", "")).strip().lower()
        try:
            model = self.model(name)
        except SettingError as error:
            kind = "value_error" if name else "missing"
            detail: Any = {"type": kind, "loc": ("driver",), "input": name, "ctx": {"error": error}}
            raise ValidationError.from_exception_data(self.group, [detail]) from None
        try:
            return model.model_validate(table | {"driver": name}, context=info.context)
        except ValidationError:
            raise
        except Exception as error:
            raise SettingError(f"The {name} driver failed on its settings ({error!r}).") from error

    def _entries(self) -> EntryPoints:
        return _installed().select(group=self.group)


def is_built_in(module: str) -> bool:
    """Return whether the module of this name is palmlab's own."""
    return module.startswith(("palmlab.", "palmlab_drivers."))


CAMERAS = DriverGroup("palmlab.cameras", CameraSettings)
FILTERS = DriverGroup("palmlab.filters", FilterSettings)
