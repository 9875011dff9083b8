"""What the analyst keeps loaded between live identifications. Numba is imported there alone."""

from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from palmlab.analysis.answers import Answer, Claim
from palmlab.core.cube import Cube
from palmlab.core.errors import StorageError
from palmlab.core.monitor import Monitor
from palmlab.recognition import rig_checks
from palmlab.recognition.roi.placement import Placement
from palmlab.study.folder import StudyFolder

if TYPE_CHECKING:
    from palmlab.analysis.galleries import BandGallery


def warm_up() -> None:
    """Import and compile all that a verdict or an answer needs."""
    from palmlab.analysis import identification, verdicts  # noqa: F401
    from palmlab.recognition.matchers.orientation import decisions

    decisions.warm_up()


def first_look(study: StudyFolder, cube: Cube) -> tuple[str, Placement | None]:
    """Return why a cube that is not stored would be a retake, or "".

    Return too where its palm lies, if nothing is wrong but perhaps whose it is.
    """
    from palmlab.analysis.verdicts import find_fault

    fault, cut = find_fault(study, cube)
    return fault.reason, cut.placement if cut else None


def load_ahead(study: StudyFolder, bands_nm: tuple[float, ...]) -> None:
    """Prepare the galleries and the model of skin in these bands, so that an answer or a verdict need not."""
    rig_checks.warm_up(bands_nm)
    with suppress(StorageError):  # Whatever needs them will say so.
        for gallery in _galleries(study.folder, study.registry.revision(), bands_nm):
            _ = gallery.whole


def recognise_sweep(study: StudyFolder, cube: Cube, claim: Claim | None, rate: float | None) -> Answer:
    """Identify or verify, with galleries that are loaded again only when the study has changed."""
    from palmlab.analysis.identification import recognise

    return recognise(study, cube, claim, rate, partial(_galleries, study.folder, study.registry.revision()))


@lru_cache(maxsize=1)
def _galleries(folder: Path, _revision: int, bands_nm: tuple[float, ...]) -> list["BandGallery"]:
    from palmlab.analysis.galleries import load_galleries

    return load_galleries(StudyFolder(folder), bands_nm, Monitor())
