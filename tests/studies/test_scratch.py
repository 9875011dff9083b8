import os
import subprocess
import sys
from pathlib import Path

from palmlab.study.corrections import relabel
from palmlab.study.scratch import scratch_space
from palmlab.study.withdrawal import withdraw

ANALYSIS = """
import sys
from palmlab.study.folder import StudyFolder
from palmlab.study.scratch import scratch_space
with scratch_space(StudyFolder.open(sys.argv[1])) as folder:
    (folder / "distances").write_text("x")
    print(folder, flush=True)
    sys.stdin.read()
"""


def test_scratch_in_use_survives_a_relabel_and_a_withdrawal_takes_what_a_crash_left(roi_study):
    record = roi_study.registry.cubes()[0]
    command = [sys.executable, "-c", ANALYSIS, str(roi_study.folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        theirs = Path(other.stdout.readline().strip())
        with scratch_space(roi_study) as mine:
            relabel(roi_study, record.cube_id, "wrong visit", session=3)
            assert mine.is_dir()
        assert (theirs / "distances").exists()
        assert not mine.exists()
        other.kill()
        other.wait()
    (roi_study.scratch_folder / "tmp_of_an_older_palmlab").mkdir()
    withdraw(roi_study, record.subject)
    assert not list(roi_study.scratch_folder.iterdir())


def test_a_withdrawal_empties_the_private_folder_of_a_running_analysis(roi_study):
    with scratch_space(roi_study) as folder:
        assert os.name == "nt" or folder.stat().st_mode & 0o077 == 0
        (folder / "nested").mkdir()
        for name in ("rois", "nested/rois"):
            (folder / name).write_text("x")
        assert not withdraw(roi_study, roi_study.registry.cubes()[0].subject).out_of_reach
        assert not list(folder.iterdir())
