"""Seeded runs of the lamp guard under faults, stalls and cancels: `python -m benchmarks.lamps [RUNS]`."""

import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from palmlab.core.cores import core_count
from tests.studies.lamp_runs import FRONT_ENDS, LIMIT_S, lamp_study, run


def run_in_a_copy(master, seed):
    with tempfile.TemporaryDirectory() as temporary:
        return run(shutil.copytree(master, Path(temporary, "study")), seed)


if __name__ == "__main__":
    seeds = range(1000, 1000 + int(sys.argv[1] if sys.argv[1:] else 1000))
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(4 * core_count()) as pool:
        pool.submit(lamp_study, Path(folder, "study")).result()
        records = list(pool.map(partial(run_in_a_copy, Path(folder, "study")), seeds))
    for front_end in FRONT_ENDS:
        theirs = [record for record in records if record.front_end == front_end]
        print(
            f"{front_end}: {len(theirs)} runs, {sum(r.cut_offs for r in theirs)} cut-offs, "
            f"{sum(r.unknown for r in theirs)} with an unknown state; otherwise a hand was lit for at most "
            f"{max(r.longest_known_s for r in theirs):.2f} s, with a limit of {LIMIT_S:g} s"
        )
    failed = {
        seed: record
        for seed, record in zip(seeds, records, strict=True)
        if record.longest_known_s > LIMIT_S + 0.5 or record.shown_off_while_on or record.left_on_unsaid
    }
    print(
        f"Runs past the limit plus 0.5 s, or with lit lamps shown as off: {len(failed)}",
        *failed.items(),
        sep="\n",
    )
    sys.exit(bool(failed))
