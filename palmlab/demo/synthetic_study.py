"""A synthetic study of two sessions, made as fast as possible."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from palmlab.acquisition.sweep import sweep
from palmlab.core.bands import describe_bands, require_bands
from palmlab.core.clock import FastClock
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError
from palmlab.core.labels import HANDS, Label, check_count
from palmlab.core.monitor import Monitor
from palmlab.core.plan import PAPER_BANDS_NM, PAPER_FRAME_SHAPE, ROI_SIZE_PX, Frame
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.exchange.intake import Store, Stored, take_in
from palmlab.rig.opening import open_rig
from palmlab.station.calibrate import calibrate
from palmlab.station.cubes import cube_of, describe
from palmlab.station.station import Station
from palmlab.storage.atomic import require_free_space
from palmlab.study.folder import StudyFolder
from palmlab.study.rig_file import SIMULATED_RIG, create_study, newest_calibration, rig_config
from palmlab.study.visits import VISITS
from palmlab_simulators.hand.population import POPULATIONS, subjects
from palmlab_simulators.hand.roi_cube import roi_cube
from palmlab_simulators.hand.scene import HandScene

SIMULATED_CONSENT = "simulated"


def simulate_study(
    folder: Path,
    palms: int,
    samples: int,
    seed: int,
    monitor: Monitor,
    *,
    cropped: bool = False,
    bands_nm: Sequence[float] | None = None,
    population: str = "all",
) -> StudyFolder:
    """Each seed has people of its own. The study gets the simulated rig, which shows the same hands."""
    if population not in POPULATIONS:
        raise InputError(f"There is no population {population!r}. Choose from {', '.join(POPULATIONS)}.")
    cubes = check_count(
        check_count(palms, "Palms") * check_count(samples, "Samples") * len(VISITS), "The cubes"
    )
    bands_nm = tuple(bands_nm or PAPER_BANDS_NM)
    if not PAPER_BANDS_NM[0] <= min(bands_nm) <= max(bands_nm) <= PAPER_BANDS_NM[-1]:
        raise InputError(
            f"The simulated rig has {describe_bands(PAPER_BANDS_NM)}. Choose bands in that range."
        )
    if not cropped:
        bands_nm = require_bands(bands_nm, PAPER_BANDS_NM, "The simulated filter")
    stored_bytes_a_band = 3 * ROI_SIZE_PX**2 + (0 if cropped else PAPER_FRAME_SHAPE[0] * PAPER_FRAME_SHAPE[1])
    existing = next(parent for parent in Path(folder).expanduser().resolve().parents if parent.exists())
    require_free_space(existing, cubes * len(bands_nm) * stored_bytes_a_band)
    study = create_study(folder, SIMULATED_RIG)
    if not cropped:
        with Station(study, real_time=False) as station:
            calibrate(station, SimulatedOperator(), monitor, None, bands_nm)
    people = list(islice(subjects(population, seed), (palms + 1) // 2))
    labels = [
        Label(people[palm // 2], HANDS[palm % 2], session, sample)
        for palm in range(palms)
        for session in VISITS
        for sample in range(1, samples + 1)
    ]
    take_in(
        study, partial(_generate, study, bands_nm, cropped), labels, SIMULATED_CONSENT, monitor, "Simulating"
    )
    return study


def _generate(
    study: StudyFolder, bands_nm: tuple[float, ...], cropped: bool, label: Label, store: Store
) -> Stored:
    assert label.hand is not None
    hand = (label.subject, label.hand, label.session, label.sample)
    cube = roi_cube(*hand, bands_nm) if cropped else _sweep(study, HandScene(*hand))
    cube.info = replace(cube.info, origin="generated", label=label)
    return store(cube, None)


def _sweep(study: StudyFolder, scene: HandScene) -> Cube:
    calibration, frames = newest_calibration(study), list[Frame]()
    assert calibration is not None
    plan = calibration.plan()
    with open_rig(rig_config(study), clock=FastClock()) as rig:
        assert rig.light_path is not None
        rig.light_path.show(scene)
        sweep(
            plan, rig.devices, frames.append, overlap=calibration.overlap, settling_s=calibration.settling_s
        )
        info, references = describe(rig, plan, calibration, None)
    return cube_of(frames, info, references)
