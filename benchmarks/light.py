"""Faults of the filter and the lamps, on the simulated rig: python -m benchmarks.light [SEED [SWEEPS]]

Every sweep has 69 bands and goes through the drivers. Each seed draws other people, sensors and faults.
"""

import sys
from collections import Counter, defaultdict

import numpy as np

from benchmarks.verdict import show_errors
from palmlab.core.labels import HANDS
from palmlab.core.plan import PAPER_BANDS_NM, PAPER_FRAME_SHAPE
from palmlab_simulators.hand.fakes import FAKES
from palmlab_simulators.hand.scene import HandScene
from tests.calibration.rigs import CalibratedRig, GreyCard, Relit, verdict_of
from tests.scene.measured import people_by_tone

SMALL = (256, 256)
WRONG_TABLES, FAKE_EVERY = 8, 10
# The fault, and the words by which the verdict should name it.
FAULTS = {
    "wrong table": "wavelengths are wrong",
    "shifted since calibration": "wavelengths are wrong",
    "stuck": "stuck",
    "light changed": "light",
    "one lamp dead": "light",
}


def wrong_nm(random):
    """Half are at the limit."""
    return float(random.choice([-1, 1]) * random.choice([15, random.uniform(15, 60)]))


def spoiled(fault, rig, hand, random):
    if fault == "one lamp dead":
        return rig.capture(Relit(hand, *random.permutation([0.0, 1.0])))
    faults = {
        "wrong table": {},
        "shifted since calibration": {"wavelength_error_nm": wrong_nm(random)},
        "stuck": {"stuck_from_nm": float(random.choice(PAPER_BANDS_NM))},
        "light changed": {
            "light_after_calibration": random.choice([0.85, 1.15, *random.uniform([0.3, 1.15], [0.85, 2])])
        },
    }
    return rig.capture(hand, **faults[fault])


def main(seed, sweeps):
    random, counts, errors_nm = np.random.default_rng(seed), defaultdict(Counter), []
    people = people_by_tone(sweeps, 4 * sweeps, f"light {seed} ")
    small, full = CalibratedRig(SMALL, seed=seed), CalibratedRig(PAPER_FRAME_SHAPE, seed=seed)
    for level in (0.9, 0.95, 1.0, 1.1):
        card = GreyCard()
        error = card.worst_error(full.capture(card, light_after_calibration=level))
        print(f"Grey card, light at {level:.0%}: at most {error:.2%} out (target: 2%)", flush=True)
    error = card.worst_error(full.capture(Relit(card, left=0.82, redder=0.03)))
    print(f"Grey card, one lamp at 82% and redder: at most {error:.2%} out", flush=True)
    tables = [
        CalibratedRig(SMALL, seed=seed, wavelength_error_nm=wrong_nm(random)) for _ in range(WRONG_TABLES)
    ]

    for index, person in enumerate(random.permutation(people).tolist()):
        rig = full if index % 49 == 48 else small
        hand, fault = (
            HandScene(person, str(random.choice(HANDS)), 1, index),
            list(FAULTS)[index % len(FAULTS)],
        )
        reason, check = verdict_of(rig.capture(hand, light_after_calibration=random.uniform(0.9, 1.1)))
        counts["sound"].update(trials=1, refused=int(bool(reason)), blamed=int(bool(check.problem)))
        errors_nm.append(check.shift.error_nm if check.shift else None)
        if reason:
            print(f"Refused: {person}: {reason}", flush=True)
        if index % FAKE_EVERY == 0:
            material = FAKES[index // FAKE_EVERY % len(FAKES)]
            reason, check = verdict_of(rig.capture(HandScene(person, "left", 1, index, material=material)))
            counts["fakes"].update(trials=1, blamed=int(bool(check.problem)))
            if check.problem:
                print(f"{material}, {person}: {reason}", flush=True)
        rig = tables[index // len(FAULTS) % WRONG_TABLES] if fault == "wrong table" else rig
        reason, check = verdict_of(spoiled(fault, rig, hand, random))
        counts[fault].update(trials=1, refused=int(bool(reason)), named=int(FAULTS[fault] in reason))
        if FAULTS[fault] not in reason:
            print(f"{fault}, {person}, {rig.bench.light.faults}: {reason or 'PASSED'}", flush=True)
        if index % 50 == 49:
            print(f"{index + 1} of each so far", flush=True)

    fakes = counts.pop("fakes")
    print(f"Simulated fakes blamed on the rig: {fakes['blamed']} of {fakes['trials']}")
    sound, told = counts.pop("sound"), np.abs([nm for nm in errors_nm if nm is not None])
    for fault, count in counts.items():
        print(f"  {fault}: {count['refused']} of {count['trials']} caught, {count['named']} for that reason")
    faulty = sum(counts.values(), Counter())
    print(
        f"Simulated faulty sweeps passed: {faulty['trials'] - faulty['refused']} of {sweeps} (target: none)"
    )
    show_errors("Simulated sound sweeps refused", sound["refused"], sound["trials"])
    print(f"  {sound['blamed']} blamed the rig; {len(told)} told their error, at most {told.max():.1f} nm")


if __name__ == "__main__":
    main(*map(int, [*sys.argv[1:], *(2027, 500)[len(sys.argv) - 1 :]]))
