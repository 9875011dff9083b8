import shutil
from dataclasses import replace

import numpy as np
import pytest

from palmlab.analysis import verdicts
from palmlab.analysis.check import check_study
from palmlab.analysis.judging import begin_judging, judge, keep
from palmlab.analysis.opening import open_study, recovered
from palmlab.analysis.rois import hold_rois, load_rois
from palmlab.core.errors import StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Frame
from palmlab.recognition.roi import extract
from palmlab.storage.cube_file import CubeFile
from palmlab.storage.slot_file import SlotFile
from palmlab.storage.spool import SpoolWriter
from palmlab.study.backup import back_up
from palmlab.study.corrections import overrule
from palmlab.study.folder import new_cube_id
from palmlab.study.lock import holding


def spool_of(study, subject):
    """Spool the first volunteer's first cube again, as the next sample of `subject`."""
    record = study.registry.cubes()[0]
    label = replace(record.label, subject=subject, sample=study.next_sample(subject, record.hand, 1))
    with CubeFile(study.cube_path(record.cube_id)) as cube:
        info = replace(cube.info, cube_id=new_cube_id(), label=label)
        with SpoolWriter(study.spool_path(info.cube_id), info, cube.shape[1:], cube.references) as spool:
            for band, nm in enumerate(cube.wavelengths_nm):
                spool.append(
                    Frame(
                        wavelength_nm=nm,
                        exposure_s=cube.exposures_s[band],
                        time_s=band,
                        counts=cube.band(band),
                    )
                )
    return spool.path


def judge_and_keep(study, subject):
    with holding(study):
        spool = spool_of(study, subject)
        return keep(study, spool, judge(study, spool), lambda work: work())


def fail(*_):
    raise StorageError("The disk went away.")


@pytest.mark.parametrize("second_try", ["open", "check"])
def test_a_fault_while_judging_is_no_retake_and_the_cube_is_judged_again(study, monkeypatch, second_try):
    with monkeypatch.context() as patch:
        patch.setattr(verdicts, "assess", lambda *_: 1 / 0)
        records = [judge_and_keep(study, subject) for subject in ("Va-7731", "Vb-5519", "Va-7731")]
        assert {(r.verdict, r.status, r.usable) for r in records} == {("unjudged", "unjudged", False)}
        overrule(study, records[2].cube_id, "retake", "ink on the palm")
        result = check_study(study, Monitor())
        assert not result.recovered
        assert ["division by zero" in problem for problem in result.problems] == [True, True]
    cubes = (
        open_study(study.folder)[1].cubes if second_try == "open" else check_study(study, Monitor()).recovered
    )
    right, wrong, overruled = (study.record(record.cube_id) for record in records)
    assert set(cubes) == {right, wrong}
    assert (right.usable, right.reason, wrong.verdict) == (True, "", "retake")
    assert "does not match" in wrong.reason
    assert overruled.reason == "ink on the palm"
    assert not open_study(study.folder)[1].announcements


def test_a_leftover_is_stored_unjudged_and_judging_a_backup_does_not_fork_it(study, tmp_path):
    spool = spool_of(study, "Va-7731")
    back_up(study, tmp_path / "backup", Monitor())
    assert study.record(spool).verdict == "unjudged"
    assert open_study(tmp_path / "backup")[0].record(spool).usable
    with recovered(study) as recovery:
        assert [record.usable for record in recovery.cubes] == [True]
    assert not back_up(study, tmp_path / "backup", Monitor()).problems


@pytest.mark.parametrize("fault", ["write", "read", "blocks", "folder"])
def test_a_failing_cache_changes_no_verdict(study, monkeypatch, fault):
    if fault == "folder":
        shutil.rmtree(study.cache_folder)
        study.cache_folder.touch()
    else:
        monkeypatch.setattr(SlotFile, fault, fail)
    assert judge_and_keep(study, "Va-7731").usable
    wrong = judge_and_keep(study, "Vb-5519")
    assert wrong.verdict == "retake"
    assert 'already enrolled as "Va-7731"' in wrong.reason


def test_a_head_start_during_the_sweep_changes_no_roi(study, monkeypatch):
    spool = spool_of(study, "Va-7731")
    whole, expected = spool.read_bytes(), judge(study, spool)
    spool.write_bytes(whole[:-100_000])  # The last frame is still on its way.
    begin_judging(spool)
    spool.write_bytes(whole)
    monkeypatch.setattr(extract, "find_palm", fail)
    assert judge(study, spool).packed_rois.tobytes() == expected.packed_rois.tobytes()
    assert judge(study, spool).verdict == "unjudged"  # It is used once.


def test_rois_held_in_memory_equal_the_cached_ones(study):
    records = study.registry.cubes()[:2]
    cached = load_rois(study, records, [700], Monitor()).band(700)
    shutil.rmtree(study.cache_folder)
    np.testing.assert_array_equal(hold_rois(study, records, [700], Monitor()).band(700), cached)
