"""palmlab from Python. docs/python.md has examples; all other modules may change between releases."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from palmlab.analysis.answers import Answer
from palmlab.api.analysis import Analysis
from palmlab.api.base import AnyPath, band_list
from palmlab.api.exchange import Exchange, convert, inspect, open_cube
from palmlab.api.records import Records
from palmlab.api.rig import Rig, demo, rig_examples
from palmlab.api.safekeeping import Safekeeping
from palmlab.core.cube import Cube
from palmlab.core.errors import Cancelled, PalmlabError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord

__all__ = [
    "Answer",
    "Cancelled",
    "Cube",
    "CubeRecord",
    "Monitor",
    "PalmlabError",
    "Study",
    "convert",
    "demo",
    "inspect",
    "open_cube",
    "rig_examples",
]


class Study(Rig, Records, Safekeeping, Exchange, Analysis):
    """A study's folder. Each method does what the command of the same name does."""

    @classmethod
    def create(cls, folder: AnyPath, rig: AnyPath | None = None) -> Self:
        """Make a study. `rig` is "sim" or a rig file. Without one, the study only imports and analyses."""
        from palmlab.study.rig_file import create_study

        return cls(create_study(Path(folder), rig if rig is None or rig == "sim" else Path(rig)).folder)

    @classmethod
    def simulate(
        cls,
        folder: AnyPath,
        palms: int,
        samples: int,
        seed: int = 0,
        *,
        roi: bool = False,
        bands_nm: Sequence[float] | None = None,
        population: str = "all",
        monitor: Monitor | None = None,
    ) -> Self:
        """Make a SIMULATED study of two sessions, with `samples` of each palm in each.

        `population` is "all" for every skin tone, or one tone: "light", "medium" or "dark".
        """
        from palmlab.demo.synthetic_study import simulate_study

        made = simulate_study(
            Path(folder),
            palms,
            samples,
            seed,
            monitor or Monitor(),
            cropped=roi,
            bands_nm=band_list(bands_nm),
            population=population,
        )
        return cls(made.folder)
