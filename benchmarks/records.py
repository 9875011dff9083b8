"""The model-based test of a study's records, at length: `python -m benchmarks.records [STEPS] [SEED]`."""

import os
import sys
import tempfile
import time
from pathlib import Path

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.records.machine import SLOW, WEIGHTS, Records


def main(steps=10_000, first_seed=0):
    start_s = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PALMLAB_HOME"] = os.environ["XDG_STATE_HOME"] = folder
        Records.prepare(Path(folder))
        Records.weights = WEIGHTS | SLOW
        options = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
        batch = settings(max_examples=3, stateful_step_count=50, phases=[Phase.generate], **options)
        while Records.tally["steps"] < steps:
            Records.salt = first_seed
            run_state_machine_as_test(seed(first_seed)(Records), settings=batch)
            first_seed += 1
            print(f"{Records.tally['steps']:,} steps; the next seed is {first_seed}", file=sys.stderr)
    print(f"Passed in {time.perf_counter() - start_s:,.0f} s:", dict(Records.tally.most_common()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
