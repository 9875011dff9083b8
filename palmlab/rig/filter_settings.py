"""The [filter] table of each built-in driver."""

from dataclasses import asdict
from typing import Any, Self

from pydantic import PrivateAttr, field_validator, model_validator

from palmlab.core.errors import PalmlabError, SettingError
from palmlab.rig.voltages import read_voltage_table
from palmlab_drivers.filters.d30x0 import D30x0Filter, refuse_d5020
from palmlab_drivers.filters.profiles import KURIOS, VARISPEC, Profile
from palmlab_drivers.filters.text import TextFilter
from palmlab_drivers.filters.voltage_table import VoltageTable
from palmlab_drivers.settings import Baud, FilePath, FilterSettings, Host, Wavelength, WiredSettings, setting
from palmlab_drivers.transports.ports import is_serial, usb_product_id
from palmlab_drivers.transports.usbdrvd import usb_address


class D30x0Settings(WiredSettings, FilterSettings):
    """A Meadowlark D3040 or D3050 controller."""

    baud: Baud = 38400
    reads_temperature: bool = setting(False, "Store the filter's temperature with each cube.")
    voltage_table: FilePath | None = setting(None, "A CSV file of the filter's own calibration.")
    interpolate: bool = setting(False, "Allow wavelengths between the table's rows.")
    _table: VoltageTable | None = PrivateAttr(None)

    @property
    def table(self) -> VoltageTable | None:
        """The owner's voltages, as they were when the rig file was read."""
        return self._table

    def open(self, host: Host) -> D30x0Filter:
        if not self.simulated:
            refuse_d5020(self.port, usb_product_id(self.port))
        table = self.table or host.simulators.voltage_table
        reply_end = "\r" if usb_address(self.port) else "\r\n"
        return D30x0Filter(host.open_wire(), table, self.settling_s, self.reads_temperature, reply_end)

    @model_validator(mode="after")
    def _load_table(self) -> Self:
        if self.simulated and self.voltage_table:
            raise SettingError("A simulated controller has its own voltages.", "Remove voltage_table.")
        if not (self.simulated or self.voltage_table):
            raise SettingError(
                "voltage_table is missing.", "Name a CSV file of the filter's own calibration."
            )
        try:
            if self.voltage_table:
                self._table = read_voltage_table(self.voltage_table, self.interpolate)
        except PalmlabError as error:
            raise SettingError(error.cause, error.remedy) from None
        return self


class TextSettings(WiredSettings, FilterSettings):
    """Any filter that takes its wavelength as text, such as Meadowlark's own."""

    reads_temperature: bool = setting(False, "Store the filter's temperature with each cube.")
    range_nm: tuple[Wavelength, Wavelength] | None = setting(
        None, "The lowest and highest wavelength, as 420, 1100."
    )
    profile: Profile = setting(Profile(), "The commands and replies, from the filter's manual.")

    def open(self, host: Host) -> TextFilter:
        return TextFilter(
            host.open_wire(), self.profile, self.settling_s, self.range_nm, self.reads_temperature
        )

    @field_validator("profile", mode="before")
    @classmethod
    def _start_from_makers_profile(cls, changes: Any) -> Any:
        return asdict(cls.model_fields["profile"].default) | changes if isinstance(changes, dict) else changes

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.profile.check()
        needs_baud = self.driver == "text" and is_serial(self.port) and not self.simulated
        if needs_baud and "baud" not in self.model_fields_set:
            raise SettingError("baud is missing.", "Take it from the filter's manual.")
        if not self.range_nm and not self.profile.range_query:
            raise SettingError("range_nm is missing.", "Give the filter's lowest and highest wavelength.")
        if self.range_nm and self.range_nm[0] > self.range_nm[1]:
            raise SettingError("range_nm runs backwards.", "Give the lowest wavelength first.")
        if self.reads_temperature and not self.profile.temperature_query:
            raise SettingError("reads_temperature needs a temperature_query.", "Add it to [filter.profile].")
        return self


class VariSpecSettings(TextSettings):
    """A CRi VariSpec."""

    profile: Profile = setting(VARISPEC, "Changes to the maker's commands and replies.")


class KuriosSettings(TextSettings):
    """A Thorlabs Kurios."""

    baud: Baud = 115200
    profile: Profile = setting(KURIOS, "Changes to the maker's commands and replies.")
