from collections import Counter

from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.records.machine import Records


def test_no_mishap_changes_an_answer_loses_a_copy_or_keeps_the_withdrawn(tmp_path, monkeypatch):
    monkeypatch.setattr(Records, "tally", Counter())
    Records.prepare(tmp_path)
    short = settings(max_examples=3, stateful_step_count=30, phases=[Phase.generate])
    run_state_machine_as_test(Records, settings=short)
    assert all(Records.tally[mishap] for mishap in ("kills", "full disks", "flips", "withdraw", "backup"))
