from collections import Counter

from tests.records.machine import Records

# Hypothesis draws from the constants of whatever is imported, so it is left to `benchmarks.records`.
REPORT_OUTLIVES_THE_REGISTRY = (
    3_449_349_105,
    2**32,
    173415,
    3326,
    1403838,
    65383,
    3056171,
    500,
    2353419,
    6258,
)
REPORT_OUTLIVES_THE_REGISTRY += (611, 5057, 0, 102226053, 83032, 3042, 1, 425, 71123, 191, 1324)


def test_no_mishap_changes_an_answer_loses_a_copy_or_keeps_the_withdrawn(tmp_path, monkeypatch):
    monkeypatch.setattr(Records, "tally", Counter())
    Records.prepare(tmp_path)
    for first, *seeds in (range(31), range(100, 131), REPORT_OUTLIVES_THE_REGISTRY):
        machine = Records()
        machine.begin(seed=first)
        for seed in seeds:
            machine.anything(seed=seed)
        machine.teardown()
    assert all(Records.tally[mishap] for mishap in ("kills", "full disks", "flips", "withdraw", "backup"))
