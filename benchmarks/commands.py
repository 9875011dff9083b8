"""Every command and API call on three sizes of study: `python -m benchmarks.commands FOLDER [SIZE ...]`.

The studies are simulated in FOLDER and kept for the next run; they and their backups need about 45 GB.
"""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import duration, median_s
from palmlab import api
from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.storage.cube_file import write_cube
from tests.support import PALMLAB

FOUR_BANDS = "580,700,880,970"
SIZES = {
    "tiny": ("--palms", 4, "--samples", 7),
    "paper": ("--palms", 390, "--samples", 7),
    "tenfold": ("--palms", 3900, "--samples", 7, "--bands", FOUR_BANDS),
}


def process_s(command, repeats=1):
    def run():
        subprocess.run(
            list(map(str, command)), check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    return median_s(run, repeats)


def hash_all(folder):
    for path in folder.glob("cubes/*"):
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")


def copy_and_hash(folder, copy):
    """No syncing, and no check of the originals."""
    shutil.copytree(folder / "cubes", copy / "cubes")
    hash_all(copy)


def command_times(folder, work):
    study = api.Study(folder)
    probe = shutil.copy(study.path(study.cubes()[20]), work / "probe.h5")
    with api.open_cube(probe) as cube:  # With no label, since a study takes none of its own cubes twice.
        write_cube(work / "new.h5", ArrayCube(cube.array(), cube.wavelengths_nm, CubeInfo(cropped=True)))
    (work / "one.csv").write_text("path,subject,hand,session,sample\nnew.h5,NEW,left,1,1\n", "utf-8")

    def timed(*words, repeats=1):
        return process_s([*PALMLAB, *words], repeats)

    def imports(modules):
        return process_s([sys.executable, "-c", f"import {modules}"], 5)

    yield "baseline: import typer, pydantic, sqlite3", imports("typer, pydantic.main, sqlite3")
    yield "--help", timed("--help", repeats=5)
    for words in (["list"], ["list", "--json"], ["roster"], ["audit"], ["settings"], ["doctor"]):
        yield " ".join(words), timed(words[0], folder, *words[1:], repeats=5)
    yield "enrol", timed("enrol", folder, "NEW", "--consent", "v1", repeats=3)
    yield "adopt", timed("adopt", folder, "default", repeats=3)
    yield "baseline: import numba, scipy.linalg, h5py, cv2", imports("numba, scipy.linalg, h5py, cv2")
    yield "identify FILE", timed("identify", folder, probe, repeats=3)
    yield "verify FILE", timed("verify", folder, "S1-0001", "--hand", "right", probe, repeats=3)
    yield "import (1 cube)", timed("import", folder, work / "one.csv")
    new = study.path(study.cubes("NEW")[0])
    yield "convert", timed("convert", new, work / "copy.hdr")
    yield "overrule", timed("overrule", folder, new, "retake", "--reason", "timing")
    yield "relabel", timed("relabel", folder, new, "--session", 2, "--reason", "timing")
    yield "calibrate (2 bands)", timed("calibrate", folder, "--bands", "700,880")
    yield "capture (2 bands)", timed("capture", folder, "NEW", "--hand", "right", "--session", 1)
    yield "identify (live)", timed("identify", folder, "--as", "S1-0001")
    yield "withdraw", timed("withdraw", folder, "NEW", "--yes")
    yield "export (1 band)", timed("export", folder, work / "rois", "--bands", 700)
    shutil.rmtree(work / "rois")
    yield "evaluate (code, 1 band)", timed("evaluate", folder, "--bands", 700)
    yield "evaluate (2dpca, 1 band)", timed("evaluate", folder, "--bands", 700, "--matcher", "2dpca")
    yield "bands (4 bands, 1 Cu)", timed("bands", folder, "--only", FOUR_BANDS, "--cu", 0.95)
    hash_all(folder)  # So that both read from the same place.
    yield "baseline: SHA-256 of each cube", median_s(lambda: hash_all(folder), 1)
    yield "check", timed("check", folder)
    yield "baseline: copy and hash", median_s(lambda: copy_and_hash(folder, work / "copy"), 1)
    shutil.rmtree(work / "copy")
    yield "backup", timed("backup", folder, work / "backup")
    yield "backup again", timed("backup", folder, work / "backup")
    yield "backup --quick", timed("backup", folder, work / "backup", "--quick")

    yield "API: open and list", median_s(lambda: api.Study(folder).cubes())
    yield "API: identify", median_s(lambda: study.identify(probe))
    yield "API: verify", median_s(lambda: study.verify("S1-0001", "right", probe))
    yield "API: rois (1 band)", median_s(lambda: study.rois([700]), 3)


def main(root, sizes):
    root.mkdir(parents=True, exist_ok=True)
    for size in sizes:
        folder = root / size
        if not folder.exists():
            start_s = time.perf_counter()
            process_s([*PALMLAB, "simulate", folder, *SIZES[size], "--seed", 1, "--roi"])
            print(f"{size}: simulate: {duration(time.perf_counter() - start_s)}", flush=True)
        with tempfile.TemporaryDirectory(dir=root) as work:
            for what, seconds in command_times(folder, Path(work)):
                print(f"{size}: {what}: {duration(seconds)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(SIZES))
