"""Every command and API call, on three sizes of study: `python -m benchmarks.commands FOLDER [NAME ...]`.

A NAME is a size or a group; with none of either kind, all are run. The studies are simulated in FOLDER and
kept for the next run. They need about 35 GB, and a backup with its restored copy 15 GB more.
Each line gives the best of its runs, by the clock and in CPU time with all child processes.
"""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import psutil

from benchmarks.measure import duration
from palmlab import api
from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.storage.cube_file import write_cube
from tests.support import PALMLAB

FOUR_BANDS = (580, 700, 880, 970)
SIZES = {
    "tiny": ("--palms", 4, "--samples", 7),
    "paper": ("--palms", 390, "--samples", 7),
    "tenfold": ("--palms", 3900, "--samples", 7, "--bands", ",".join(map(str, FOUR_BANDS))),
}


def hash_all(folder):
    for path in folder.glob("cubes/*"):
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")


def copy_and_hash(folder, copy):
    """No syncing, and no check of the originals."""
    shutil.copytree(folder / "cubes", copy / "cubes")
    hash_all(copy)


def run(*words):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    assert not result.returncode, result.stderr


def command(*words):
    run(*PALMLAB, *words)


def cpu_s():
    return time.process_time() + sum(psutil.Process().cpu_times()[2:4])


class Bench:
    """One study, with a folder to write in and volunteers who are withdrawn again at the end."""

    def __init__(self, folder, work):
        self.folder, self.work, self.study, self._numbers = folder, work, api.Study(folder), count(1)
        self.known = self.study.cubes()[20]
        self.probe = shutil.copy(self.study.path(self.known), work / "probe.h5")

    def time(self, what, work, repeats=3):
        times = []
        for _ in range(repeats):
            start_s, start_cpu_s = time.perf_counter(), cpu_s()
            work()
            times.append((time.perf_counter() - start_s, cpu_s() - start_cpu_s))
        wall, cpu = (duration(min(column)) for column in zip(*times, strict=True))
        print(f"{self.folder.name}: {what}: {wall}, CPU {cpu}", flush=True)

    def twins(self, what, words, call, repeats=3):
        """Time `palmlab COMMAND STUDY ...` and its twin. `words` are the rest, or give it."""
        name = what.split()[0]
        self.time(what, lambda: command(name, self.folder, *(words() if callable(words) else words)), repeats)
        self.time(f"API {what}", call, repeats)

    def new(self, suffix=""):
        return self.work / f"{next(self._numbers)}{suffix}"

    def newcomer(self):
        return self.study.enrol(f"NEW-{next(self._numbers)}", "v1").subject

    def manifest(self):
        """Of one cube with no label, since a study takes none of its own cubes twice."""
        with api.open_cube(self.probe) as cube:
            copy = ArrayCube(cube.array(), cube.wavelengths_nm, CubeInfo(simulated=True, cropped=True))
        write_cube(path := self.new(".h5"), copy)
        rows = f"path,subject,hand,session,sample\n{path.name},{self.newcomer()},left,1,1\n"
        path.with_suffix(".csv").write_text(rows, "utf-8")
        return path.with_suffix(".csv")

    def tidy(self):
        for progress in self.study.roster():
            if progress.volunteer.subject.startswith("NEW-"):
                self.study.withdraw(progress.volunteer.subject)


def alone(bench):
    """What needs no study, and the baselines."""
    for modules in ("typer, pydantic.main, sqlite3", "numba, scipy.linalg, h5py, cv2"):
        bench.time(f"baseline: import {modules}", lambda m=modules: run(sys.executable, "-c", f"import {m}"))
    bench.time("--help", lambda: command("--help"))
    small = {"palms": 4, "samples": 1, "roi": True}
    for name, words, call, repeats in [
        ("init", lambda: [bench.new(), "--rig", "sim"], lambda: api.Study.create(bench.new(), "sim"), 3),
        ("rig-examples", lambda: [bench.new()], lambda: api.rig_examples(bench.new()), 3),
        ("make-key", lambda: [bench.new()], lambda: api.Study.make_key(bench.new()), 3),
        (
            "convert",
            lambda: [bench.probe, bench.new(".hdr")],
            lambda: api.convert(bench.probe, bench.new(".hdr")),
            3,
        ),
        ("inspect", lambda: [bench.probe], lambda: api.inspect(bench.probe), 3),
        (
            "simulate",
            lambda: [bench.new(), "--palms", 4, "--samples", 1, "--roi"],
            lambda: api.Study.simulate(bench.new(), **small),
            1,
        ),
        ("demo", lambda: [bench.new(), "--no-window"], lambda: api.demo(bench.new()), 1),
    ]:
        bench.time(name, lambda name=name, words=words: command(name, *words()), repeats)
        bench.time(f"API {name}", call, repeats)
    bench.time("API open_cube", lambda: api.open_cube(bench.probe).close())


def records(bench):
    study, why, numbers = bench.study, ["--reason", "timing"], count(2)
    bench.twins("list", [], lambda: api.Study(bench.folder).cubes())
    bench.twins(
        "list --csv", lambda: ["--csv", bench.new(".csv")], lambda: study.save_csv("log", bench.new(".csv"))
    )
    bench.twins("roster", [], study.roster)
    bench.twins("audit", [], study.audit)
    bench.twins(
        "settings",
        lambda: ["--target", next(numbers)],
        lambda: study.settings(target_volunteers=next(numbers)),
    )
    bench.twins("adopt", ["default"], lambda: study.adopt(None))
    bench.twins("enrol", ["NEW-0", "--consent", "v1"], bench.newcomer)
    bench.twins("withdraw --keep-data", ["NEW-0", "--keep-data"], lambda: study.stop("NEW-0"))
    manifests = [bench.manifest() for _ in range(6)]
    bench.twins("import (1 cube)", lambda: [manifests.pop()], lambda: study.import_(manifests.pop()))
    cubes = study.cubes()[-6:]
    bench.twins(
        "overrule", [cubes[0].cube_id, "retake", *why], lambda: study.overrule(cubes[0], "retake", "timing")
    )
    bench.time("API place_gaps", lambda: study.place_gaps(cubes[0], None, "timing"))
    bench.twins(
        "relabel",
        lambda: [cubes.pop().cube_id, "--session", 2, *why],
        lambda: study.relabel(cubes.pop(), "timing", session=2),
    )
    cubes = study.cubes()[-6:]
    subjects = [cube.subject for cube in cubes]
    bench.twins(
        "discard", lambda: [cubes.pop().cube_id, *why], lambda: study.discard(cubes.pop(), "timing"), 1
    )
    bench.twins("withdraw", lambda: [subjects.pop(0), "--yes"], lambda: study.withdraw(subjects.pop(0)), 2)


def recognition(bench):
    study, subject, hand = bench.study, bench.known.subject, bench.known.hand
    bench.twins("identify FILE", [bench.probe], lambda: study.identify(bench.probe))
    bench.twins(
        "verify FILE",
        [subject, bench.probe, "--hand", hand],
        lambda: study.verify(subject, hand, bench.probe),
    )
    bench.time("API rois (1 band)", lambda: study.rois([700]))
    bench.twins(
        "export (1 band)",
        lambda: [bench.work / "rois" / bench.new().name, "--bands", 700],
        lambda: study.export(bench.work / "rois" / bench.new().name, bands_nm=[700]),
        1,
    )
    shutil.rmtree(bench.work / "rois")


def rig(bench):
    study, subject, known = bench.study, bench.newcomer(), bench.known.subject
    bands_nm = [460, 500, 540, 580, 620, 660, 700, 760, 820, 880, 920, 970, 1040]  # Enough for every check.
    bands, two, label = (
        ["--bands", ",".join(map(str, bands_nm))],
        ["--bands", "700,880"],
        ["--hand", "left", "--session", 1],
    )
    bench.twins("rig", ["sim"], lambda: study.rig("sim"))
    bench.twins("doctor", [], study.doctor)
    bench.twins("calibrate (13 bands)", bands, lambda: study.calibrate(bands_nm=bands_nm), 1)
    bench.twins("calibrate --step wavelengths", ["--step", "wavelengths"], study.check_wavelengths, 1)
    bench.twins(
        "bench (2 bands)",
        lambda: [bench.new(".h5"), *two],
        lambda: study.bench(bench.new(".h5"), bands_nm=[700, 880]),
        1,
    )
    bench.twins(
        "capture (2 bands)",
        [subject, *label, *two],
        lambda: study.capture(subject, "left", 1, bands_nm=[700, 880]),
        1,
    )
    bench.twins(
        "capture --replay",
        [subject, *label, *two, "--replay", bench.probe],
        lambda: study.replay(bench.probe, subject, "left", 1, bands_nm=[700, 880]),
        1,
    )
    bench.twins("identify (live)", ["--as", known], lambda: study.recognise_live(shown_as=known), 1)
    bench.twins("verify (live)", [known, "--hand", "left"], lambda: study.recognise_live(known, "left"), 1)


def safekeeping(bench):
    study, folder, copy, restored = bench.study, bench.folder, bench.work / "copy", bench.work / "restored"
    recipient = study.make_key(key := bench.work / "key.txt")
    hash_all(folder)  # So that both read from the same place.
    bench.time("baseline: SHA-256 of each cube", lambda: hash_all(folder), 1)
    bench.twins("check", [], study.check, 1)
    bench.twins("rebuild", [], lambda: study.rebuild(folder), 1)
    bench.time("baseline: copy and hash", lambda: copy_and_hash(folder, copy), 1)
    shutil.rmtree(copy)
    bench.time("backup", lambda: command("backup", folder, copy), 1)
    bench.twins("backup again", [copy], lambda: study.backup(copy), 1)
    bench.twins("backup --quick", [copy, "--quick"], lambda: study.backup(copy, quick=True))
    bench.time("restore", lambda: command("restore", copy, restored), 1)
    shutil.rmtree(restored)
    shutil.rmtree(copy)
    bench.time("backup --gone", lambda: command("backup", folder, copy, "--gone"), 1)
    bench.time("API backup, encrypted", lambda: study.backup(copy, recipient=recipient), 1)
    bench.time("API restore, encrypted", lambda: study.restore(copy, restored, key), 1)
    shutil.rmtree(restored)
    shutil.rmtree(copy)
    bench.time("API backup --gone", lambda: study.forget_backup(copy), 1)


def analysis(bench):
    study, four = bench.study, ",".join(map(str, FOUR_BANDS))

    def afresh():
        for kept in bench.folder.glob("cache/*/labels-*.json"):
            kept.unlink()
        return []

    bench.twins("suspects", afresh, lambda: study.suspects(*afresh()), 1)
    for matcher in ("code", "2dpca"):
        words = ["--bands", 700, "--matcher", matcher]
        bench.twins(
            f"evaluate ({matcher}, 1 band)", words, lambda m=matcher: study.evaluate(m, bands_nm=[700]), 1
        )
    bench.twins(
        "bands (4 bands, 1 Cu)",
        ["--only", four, "--cu", 0.95],
        lambda: study.bands(only_nm=FOUR_BANDS, cu=0.95),
        1,
    )


GROUPS = {group.__name__: group for group in (alone, records, recognition, rig, safekeeping, analysis)}


def main(root, names):
    if unknown := set(names) - {*SIZES, *GROUPS}:
        sys.exit(f"There is no {min(unknown)}. Choose among {', '.join([*SIZES, *GROUPS])}.")
    root.mkdir(parents=True, exist_ok=True)
    sizes, groups = ([name for name in kind if name in names] or list(kind) for kind in (SIZES, GROUPS))
    for size in sizes:
        if not (root / size).exists():
            start_s, start_cpu_s = time.perf_counter(), cpu_s()
            command("simulate", root / size, *SIZES[size], "--seed", 1, "--roi")
            took = duration(time.perf_counter() - start_s), duration(cpu_s() - start_cpu_s)
            print(f"{size}: simulate: {took[0]}, CPU {took[1]}", flush=True)
        with tempfile.TemporaryDirectory(dir=root) as work:
            bench = Bench(root / size, Path(work))
            try:
                for group in groups:
                    if group != "alone" or size == sizes[0]:
                        GROUPS[group](bench)
            finally:
                bench.tidy()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
