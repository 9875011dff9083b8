"""Kill full-size captures at random moments: `python -m benchmarks.kills [KILLS]`. Any loss stops the run."""

import random
import sys
import tempfile
from pathlib import Path

from palmlab.analysis.check import check_study
from palmlab.core.monitor import Monitor
from palmlab.study.volunteers import enrol
from tests.studies.killing import kill_and_recover
from tests.support import BANDS_NM, SMALL_RIG, calibrated_study


def main(kills):
    chance, totals = random.Random(0), [0, 0, 0]
    with tempfile.TemporaryDirectory() as folder:
        study = calibrated_study(Path(folder, "study"), SMALL_RIG.replace("[400, 400]", "[1002, 1004]"))
        enrol(study, "K", "v1")
        for session in range(1, kills + 1):
            counts = kill_and_recover(study.folder, "K", session, chance.uniform(0, 1.2), len(BANDS_NM))
            totals = [total + count for total, count in zip(totals, counts, strict=True)]
        problems = check_study(study, Monitor()).problems
    print(
        "{} kills: {} acknowledged frames, all found; {} whole cubes, {} marked incomplete".format(
            kills, *totals
        )
    )
    print(f"Problems found by check: {len(problems)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
