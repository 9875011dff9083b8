"""What the checksums cost: `python -m benchmarks.safekeeping files|analysis STUDY`.

`files` times `check` and a first `backup`, as whole commands, against hashing and copying the cubes. If
STUDY does not exist, it is made with 54,600 small cubes (11 GB). `analysis` gives the share of `evaluate`
and of the band study that goes on verifying the cache and the registry. Linux only.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from benchmarks.commands import copy_and_hash, hash_all
from benchmarks.studies import pad_study
from palmlab import api
from palmlab.analysis import galleries
from palmlab.storage import database, roi_cache, slot_file
from palmlab.storage.copying import sync_disk
from palmlab.study.folder import StudyFolder
from tests.support import PALMLAB


def timed(what, work):
    before, start_s = os.times(), time.perf_counter()
    work()
    wall_s, cpu_s = time.perf_counter() - start_s, sum(os.times()[:4]) - sum(before[:4])
    print(f"{what}: {wall_s:.2f} s, {cpu_s:.2f} s of CPU", flush=True)
    return cpu_s


def make_small_cubes(folder):
    api.Study.simulate(folder, 1, 1, roi=True, bands_nm=(580, 700, 880, 970))
    with patch("os.link", shutil.copyfile):
        pad_study(StudyFolder.open(folder), 54_600)


def files(folder):
    def command(*words):
        return lambda: subprocess.run([*PALMLAB, *map(str, words)], check=True, capture_output=True)

    if not folder.exists():
        make_small_cubes(folder)
    hash_all(folder)  # So that both read from the same place.
    timed("SHA-256 of each cube", lambda: hash_all(folder))
    timed("check", command("check", folder))
    with tempfile.TemporaryDirectory(dir=folder.parent) as work:
        sync_disk(folder)
        timed("Copying and hashing", lambda: copy_and_hash(folder, Path(work, "copy")))
        timed("Flushing that copy to the disk", lambda: sync_disk(folder))
        timed("backup, which flushes", command("backup", folder, Path(work, "backup")))


def analysis(folder):
    study, spent_s = api.Study(folder), []

    def counting(verify):
        def counted(*arguments):
            start_s = time.thread_time()
            result = verify(*arguments)
            spent_s.append(time.thread_time() - start_s)
            return result

        return counted

    study.evaluate()  # Fills the cache, and compiles.
    runs = {
        "evaluate": study.evaluate,
        "evaluate (2dpca)": lambda: study.evaluate("2dpca"),
        "bands": study.bands,
    }
    with ExitStack() as stack:
        for module, name in [
            (roi_cache, "crcs_of"),
            (slot_file, "crcs_of"),
            (galleries, "crcs_of"),
            (database, "_checksum"),
        ]:
            stack.enter_context(patch.object(module, name, counting(getattr(module, name))))
        for what, work in runs.items():
            spent_s.clear()
            cpu_s = timed(what, work)
            print(
                f"  {sum(spent_s):.2f} s of that verifies: {cpu_s / (cpu_s - sum(spent_s)):.3f}x", flush=True
            )


if __name__ == "__main__":
    {"files": files, "analysis": analysis}[sys.argv[1]](Path(sys.argv[2]).resolve())
