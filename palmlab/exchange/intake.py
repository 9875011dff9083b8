"""Storing many cubes at once, on every core, ready to be recognised."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Generic, Protocol, TypeVar

from palmlab.analysis.galleries import load_galleries
from palmlab.analysis.rois import Cut, cache_cuts, cut_rois, in_batches
from palmlab.core.bands import band_keys
from palmlab.core.cube import Cube
from palmlab.core.labels import Label
from palmlab.core.monitor import Monitor
from palmlab.core.records import utc_now
from palmlab.exchange.own_cubes import Original
from palmlab.jobs.pools import map_on_all_cores
from palmlab.storage.cube_file import write_cube
from palmlab.storage.rows import NewCube
from palmlab.study.erasing import purge
from palmlab.study.folder import StudyFolder, new_cube_id
from palmlab.study.lock import changing

Job = TypeVar("Job")
Other = TypeVar("Other")


@dataclass(frozen=True, eq=False)
class Stored:
    """A cube whose file is written but not yet registered, with what was cut from it."""

    cube: NewCube
    cut: Cut


@dataclass
class Intake(Generic[Other]):
    """How many cubes `take_in` stored, and how many of them have no ROI."""

    others: list[Other]  # What the jobs that stored nothing returned.
    stored: int = 0
    repeats: list[tuple[NewCube, Label]] = field(default_factory=list)  # Each is there under that label.
    without_roi: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)


class Store(Protocol):
    """Writes a cube's file, given its digest and the palmlab cube that it is a copy of."""

    def __call__(self, cube: Cube, digest: str | None, original: Original | None = None) -> Stored: ...


def take_in(
    study: StudyFolder,
    work: Callable[[Job, Store], Stored | Other],
    jobs: Sequence[Job],
    consent_version: str,
    monitor: Monitor,
    stage: str,
) -> Intake[Other]:
    """Call `work(job, store)` for each job, on every core, and register the cubes that it stores.

    Unknown subjects are enrolled under `consent_version`. Raise `BusyError` if the study is in use.
    What was stored before a cancel or a fault stays.
    """
    intake: Intake[Other] = Intake([])
    with changing(study):
        cube_ids = [new_cube_id() for _ in jobs]
        study.registry.erasures.expect(cube_ids)
        stores = [partial(_store, study, cube_id) for cube_id in cube_ids]
        calls = [partial(work, job, store) for job, store in zip(jobs, stores, strict=True)]
        outcomes = map_on_all_cores(call, calls, monitor, stage)
        sized = ((o, len(o.cube.wavelengths_nm) if isinstance(o, Stored) else 0) for o in outcomes)
        try:
            for batch in in_batches(sized):
                intake.others += [outcome for outcome in batch if not isinstance(outcome, Stored)]
                if stored := _without_repeats(
                    study, [one for one in batch if isinstance(one, Stored)], intake
                ):
                    records = study.registry.add_cubes([s.cube for s in stored], consent_version)
                    cache_cuts(study, records, [s.cut for s in stored])
                    intake.stored += len(stored)
                    intake.without_roi += sum(isinstance(s.cut.rois, str) for s in stored)
                    intake.verdicts.update(s.cube.verdict for s in stored)
        finally:
            outcomes.close()  # Stops the workers, so that none writes after the purge.
            purge(study)
        if intake.stored:
            load_galleries(study, None, monitor, whole=False)
    return intake


def _without_repeats(study: StudyFolder, batch: list[Stored], intake: Intake[Other]) -> list[Stored]:
    """Leave out each palmlab cube that the study, or the batch, has already."""
    new, seen = [], dict[str | None, Label | None]()
    for stored in batch:
        cube = stored.cube
        if cube.came_from:
            there = [record.label for record in study.registry.holding_original(cube.came_from, cube.digest)]
            if label := next(iter(there), seen.get(cube.came_from) or seen.get(cube.digest)):
                intake.repeats.append((cube, label))
                continue
            seen[cube.came_from] = seen[cube.digest] = cube.info.label
        new.append(stored)
    return new


def _store(
    study: StudyFolder, cube_id: str, cube: Cube, digest: str | None, original: Original | None = None
) -> Stored:
    cube.info = replace(cube.info, cube_id=cube_id, created_utc=cube.info.created_utc or utc_now())
    cut = cut_rois(cube) if cube.info.complete else Cut("The cube is incomplete.")
    verdict, reason = cut.verdict(cube)
    if original and original.fault.reason:
        verdict, reason = "retake", original.fault.reason
    cube.info = replace(cube.info, verdict=verdict)
    sha256 = write_cube(study.cube_path(cube_id), cube)
    registered = replace(cube.info, created_utc=utc_now())  # The file keeps the time that it gave.
    new = NewCube(registered, band_keys(cube.wavelengths_nm), sha256, verdict, reason, digest)
    if original:
        new = replace(new, came_from=original.cube_id, resembles=original.fault.resembles)
    return Stored(new, cut)
