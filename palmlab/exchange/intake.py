"""Storing many cubes at once, on every core, ready to be recognised."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Generic, TypeVar

from palmlab.analysis.galleries import load_galleries
from palmlab.analysis.rois import Cut, cache_cuts, cut_rois, in_batches
from palmlab.core.bands import band_keys
from palmlab.core.cube import Cube
from palmlab.core.monitor import Monitor
from palmlab.core.records import utc_now
from palmlab.jobs.pools import map_on_all_cores
from palmlab.storage.cube_file import write_cube
from palmlab.storage.registry import NewCube
from palmlab.study.folder import StudyFolder, new_cube_id
from palmlab.study.lock import changing, purge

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
    without_roi: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)


Store = Callable[[Cube, str | None], Stored]  # A cube and its digest.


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
        study.registry.expect(cube_ids)
        stores = [partial(_store, study, cube_id) for cube_id in cube_ids]
        calls = [partial(work, job, store) for job, store in zip(jobs, stores, strict=True)]
        outcomes = map_on_all_cores(call, calls, monitor, stage)
        sized = ((o, len(o.cube.wavelengths_nm) if isinstance(o, Stored) else 0) for o in outcomes)
        try:
            for batch in in_batches(sized):
                intake.others += [outcome for outcome in batch if not isinstance(outcome, Stored)]
                if stored := [outcome for outcome in batch if isinstance(outcome, Stored)]:
                    records = study.registry.add_cubes([s.cube for s in stored], consent_version)
                    cache_cuts(study, records, [s.cut for s in stored])
                    intake.stored += len(stored)
                    intake.without_roi += sum(isinstance(s.cut.rois, str) for s in stored)
                    intake.verdicts.update(s.cube.verdict for s in stored)
        finally:
            outcomes.close()  # Stops the workers, so that none writes after the purge.
            purge(study)
        if intake.stored:
            load_galleries(study, None, monitor)
    return intake


def _store(study: StudyFolder, cube_id: str, cube: Cube, digest: str | None) -> Stored:
    cube.info = replace(cube.info, cube_id=cube_id, created_utc=cube.info.created_utc or utc_now())
    cut = cut_rois(cube) if cube.info.complete else Cut("The cube is incomplete.")
    verdict, reason = cut.verdict(cube)
    sha256 = write_cube(study.cube_path(cube_id), cube)
    registered = replace(cube.info, created_utc=utc_now())  # The file keeps the time that it gave.
    return Stored(NewCube(registered, band_keys(cube.wavelengths_nm), sha256, verdict, reason, digest), cut)
