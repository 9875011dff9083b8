"""A model of a study, and a state machine that ill-treats a real one and compares the two after each step.

It uses only the command line and what 0.1.0 had too, and leaves out any command that a palmlab lacks.
"""

import hashlib
import shutil
import tempfile
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random

import cv2
import numpy as np
import pyrage
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from palmlab import api
from palmlab.core.cube import CubeInfo
from palmlab.core.labels import Label
from palmlab.core.plan import Frame, Step
from palmlab.storage.cube_file import CubeFile
from palmlab.storage.roi_cache import pack
from palmlab.storage.spool import SpoolWriter
from tests.records.mishaps import (
    commands,
    copy_folder,
    disk_full,
    flip,
    killed,
    read_folder,
    run,
    truncate,
    undisturbed,
)

RIG = """
[filter]
driver = "d30x0"
port = "simulated"
settling_s = 0.0{}
[camera]
driver = "sensicam"
simulated = true
readout_s = 0.005
[sweep]
bands_nm = [700]
[simulator]
sensor_shape = [48, 48]
"""
KEY = pyrage.x25519.Identity.generate()
REGISTRIES = ("registry.sqlite", "records/copy-of-registry")
CHECKSUMMED = (*REGISTRIES, "cubes/", "calibrations/", "rig.toml", "rigs/", "reports/")
# How often each is drawn. `capture` and `calibrate` start a rig and take seconds, so a short run has neither,
# and `sweep` writes a spool as a capture does.
WEIGHTS = {"import": 24, "enrol": 8, "sweep": 10, "relabel": 14, "overrule": 8, "discard": 6, "withdraw": 12}
WEIGHTS |= {"stop": 3, "backup": 18, "encrypt": 14, "restore": 14, "rebuild": 10, "check": 8, "rig": 5}
WEIGHTS |= {"settings": 3, "adopt": 2, "export": 3, "convert": 4, "report": 5, "identify": 5, "put_back": 4}
SLOW = {"capture": 0.2, "calibrate": 0.3}
NEWER = {"discard", "stop", "encrypt", "restore", "rebuild"}


@cache
def picture(number):
    """A texture of its own for each cube, as large as an ROI, so that it is its own ROI."""
    noise = np.random.default_rng(number).integers(40, 200, (16, 16), np.uint8)
    return cv2.resize(noise, (128, 128), interpolation=cv2.INTER_LINEAR)


@cache
def cached_trace(number):
    return pack(picture(number)[None].astype(np.float32)).tobytes()[9000:9096]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@cache
def decrypted(content):
    try:
        return pyrage.decrypt(content, [KEY])
    except (pyrage.DecryptError, OSError):
        return None


def contents(folder):
    """Every file's bytes by its name, decrypted where that is needed and possible."""
    found = {}
    for name, content in read_folder(folder).items():
        found[name] = decrypted(content) if ".age" in name else content
    return {name.removesuffix(".age"): content for name, content in found.items() if content is not None}


@dataclass
class Model:
    consents: dict = field(default_factory=dict)  # By ID.
    stopped: set = field(default_factory=set)
    verdicts: dict = field(default_factory=dict)  # By label.
    revisit_days: int = 28
    pictures: dict = field(default_factory=dict, compare=False)  # The number of each label's picture.
    withdrawn: set = field(default_factory=set, compare=False)
    erased: set = field(default_factory=set, compare=False)  # Pictures.

    def next_label(self, subject, hand, session):
        taken = [label[3] for label in self.verdicts if label[:3] == (subject, hand, session)]
        return subject, hand, session, max(taken, default=0) + 1

    def erase(self, label):
        del self.verdicts[label]
        self.erased.add(self.pictures.pop(label, None))


class Records(RuleBasedStateMachine):
    """Each rule draws one seed, so that commands, files and moments are as even as their weights."""

    template = None  # A folder that `prepare` has filled.
    weights, salt = WEIGHTS, 0  # Hypothesis begins every run with the same example.
    tally = Counter()  # noqa: RUF012

    @classmethod
    def prepare(cls, folder):
        (folder / "rig.toml").write_text(RIG.format(1), "utf-8")
        (folder / "key.txt").write_text(f"{KEY}\n", "utf-8")
        assert run("init", folder / "study", "--rig", folder / "rig.toml").ok
        assert run("calibrate", folder / "study").ok
        assert run("settings", folder / "study", "--fields", "remark").ok
        cls.template = folder

    def __init__(self):
        super().__init__()
        self.top = Path(tempfile.mkdtemp(dir=self.template)).resolve()
        self.root, self.inputs = self.top / "world", self.top / "inputs"
        self.study, self.plain, self.secret = (self.root / name for name in ("study", "plain", "secret"))
        copy_folder(self.template / "study", self.study)
        self.inputs.mkdir()
        self.newer = "rebuild" in commands().commands
        self.model, self.unsettled = Model(), None  # And the model before a change that was not acknowledged.
        self.serial, self.paths, self.rows = 0, {}, {}
        self.spoiled, self.picture_in = set(), {}  # By the SHA-256 of a file.
        self.gone_from = {self.study: Model(), self.plain: Model(), self.secret: Model()}
        self.picture_at = {}  # By a file's name, for when it is damaged.
        self.held, self.history = set(), []

    def teardown(self):
        shutil.rmtree(self.top)
        decrypted.cache_clear()

    @initialize(seed=st.integers(0, 2**32))
    def begin(self, seed):
        self.rng = Random(f"{self.salt} {seed}")
        for kind in ("import", "import", "import", "backup", "encrypt"):
            self.step(kind, undisturbed(self.root), count=False)

    def draw(self, seed):
        self.rng = Random(f"{seed} {self.rng.random()}")
        kinds = [kind for kind in self.weights if self.newer or kind not in NEWER]
        return self.rng.choices(kinds, [self.weights[kind] for kind in kinds])[0]

    @rule(seed=st.integers(0, 2**32))
    def anything(self, seed):
        kind = self.draw(seed)
        mishap = self.rng.choices(["none", "kill", "full disk", "damage"], [40, 22, 14, 24])[0]
        moment = int(self.rng.expovariate(1 / 14))
        if mishap == "damage":
            self.damage()
        elif mishap == "kill":
            self.step(kind, killed(self.root, moment), "kills")
        elif mishap == "full disk":
            room_bytes, admitted = self.rng.choice([0, 3000, 30_000, 70_000]), self.rng.random() < 0.5
            self.step(kind, disk_full(self.root, moment // 2, room_bytes, admitted=admitted), "full disks")
        else:
            self.step(kind, undisturbed(self.root))

    def step(self, kind, mishap, tallied="", *, count=True):
        if kind in NEWER and not self.newer:
            return
        self.serial += 1
        after = deepcopy(self.model)
        if not (arguments := getattr(self, f"do_{kind}")(after)):
            kind, arguments = "import", self.do_import(after)
        with mishap as state:
            outcome = run(*arguments)
        done = outcome.ok and not (state.struck and tallied == "kills")
        self.history.append((*arguments, state, outcome.ok, outcome.err))
        self.tally.update(["steps", arguments[0], *[tallied] * state.struck] if count else [])
        if not state.struck and not self.spoiled:
            assert outcome.ok or kind in ("export", "identify", "capture", "put_back", "adopt"), outcome.err
        before = [self.model, *filter(None, [self.unsettled])]
        if kind in ("sweep", "capture"):
            before = []  # What it stores depends on the moment. Other tests count its frames.
        self.compare([after] if done and before else [after, *before], exact=bool(before))
        if kind == "put_back" and not state.struck and done and not self.unsettled:
            self.gone_from[self.study] = deepcopy(self.model)
        if done and arguments[0] in ("withdraw", "discard") and "--keep-data" not in arguments:
            self.gone_from[self.study] = deepcopy(self.model)
            for left in outcome.json["out_of_reach"]:  # Too damaged to say whose it is.
                if Path(left).suffix == ".spool" and self.newer:
                    assert run("discard", self.study, left, "--reason", "unreadable").ok
        if arguments[0] == "backup" and "folder" in outcome.json and not state.struck:
            self.after_backup(arguments[2], outcome)
        if kind == "identify" and done:
            assert outcome.json["candidates"][0]["subject"] == self.sought
        self.require_erased_and_nothing_else()

    # Each of these returns a command, and makes `after` what the study must be once that has succeeded.

    def do_import(self, after):
        subject = self.somebody(after, "consented elsewhere")
        label = after.next_label(subject, self.rng.choice(["left", "right"]), self.rng.choice([1, 2]))
        label = (*label[:3], 100 * self.serial)  # Never one that an earlier import came under.
        cv2.imwrite(str(self.inputs / f"{self.serial}.png"), picture(self.serial))
        row = ",".join(map(str, [f"{self.serial}.png", *label, 700]))
        (self.inputs / "list.csv").write_text(f"path,subject,hand,session,sample,wavelength_nm\n{row}\n")
        after.verdicts[label], after.pictures[label] = "pass", self.serial
        return "import", self.study, self.inputs / "list.csv", "--roi"

    def do_enrol(self, after):
        subject = self.somebody(after, "")
        after.consents[subject] = f"v{self.serial}"
        after.stopped.discard(subject)
        remark = f"remark=came with {self.rng.choice(sorted(after.consents))}"
        return "enrol", self.study, subject, "--consent", after.consents[subject], "--field", remark

    def do_sweep(self, after):
        if self.unsettled or not after.consents or not self.opens():
            return None
        label = after.next_label(self.rng.choice(sorted(after.consents)), "left", 3)
        cube_id, when = f"{self.rng.getrandbits(64):016x}", "2027-01-01T00:00:00+00:00"
        info = CubeInfo(
            "captured", True, Label(*label), cube_id, when, plan=(Step(700, 0.1),), uncalibrated=True
        )
        (self.study / "spool").mkdir(exist_ok=True)
        with SpoolWriter(self.study / "spool" / f"{cube_id}.spool", info, (128, 128), None) as spool:
            spool.append(Frame(picture(self.serial).astype(np.uint16), 700.0, 0.1, 0.0))
        after.verdicts[label], after.pictures[label] = "pass", self.serial
        return "list", self.study

    def do_capture(self, after):
        taking_part = sorted(after.consents.keys() - after.stopped)
        return taking_part and (
            "capture",
            self.study,
            self.rng.choice(taking_part),
            "--hand",
            "left",
            "--session",
            4,
        )

    def do_calibrate(self, _):
        return "calibrate", self.study

    def do_relabel(self, after):
        if old := self.some_cube():
            subject = self.rng.choice(sorted(after.consents))
            new = after.next_label(subject, old[1], old[2] % 2 + 1)
            after.verdicts[new] = after.verdicts.pop(old)
            after.pictures[new] = after.pictures.pop(old, None)
            if after.verdicts[new] != "retake" and subject != old[0]:  # Its palm would be judged anew.
                after.verdicts[old], after.pictures[old] = "retake", after.pictures.pop(new)
                del after.verdicts[new]
                return "overrule", self.study, self.paths[old], "retake", "--reason", f"It is {subject}'s."
            change = "--subject", subject, "--session", new[2], "--reason", f"was {old[0]}_{old[1]}"
            return "relabel", self.study, self.paths[old], *change
        return None

    def do_overrule(self, after):
        if (label := self.some_cube()) and self.rows[label].complete:
            after.verdicts[label] = self.rng.choice(["pass", "retake"])
            reason = f'like "{self.rng.choice(sorted(after.consents))}"'
            return "overrule", self.study, self.paths[label], after.verdicts[label], "--reason", reason
        return None

    def do_discard(self, after):
        if label := self.some_cube():
            after.erase(label)
            return "discard", self.study, self.paths[label], "--reason", "a stranger"
        return None

    def do_withdraw(self, after):
        if not after.consents:
            return None
        subject = self.rng.choice(sorted(after.consents))
        del after.consents[subject]
        after.stopped.discard(subject)
        after.withdrawn.add(subject)
        for label in [label for label in after.verdicts if label[0] == subject]:
            after.erase(label)
        return "withdraw", self.study, subject, "--yes"

    def do_stop(self, after):
        if not after.consents:
            return None
        after.stopped.add(subject := self.rng.choice(sorted(after.consents)))
        return "withdraw", self.study, subject, "--keep-data"

    def do_backup(self, _):
        return "backup", self.study, self.plain, *["--quick"] * (self.rng.random() < 0.2)

    def do_encrypt(self, _):
        return "backup", self.study, self.secret, "--recipient", KEY.to_public()

    def do_restore(self, _):
        source = self.rng.choice([self.plain, self.secret])
        if (source / "registry.sqlite").exists() or (source / "registry.sqlite.age").exists():
            return "restore", source, self.study, "--identity", self.template / "key.txt"
        return None

    def do_rebuild(self, _):
        return "rebuild", self.study

    def do_check(self, _):
        return "check", self.study

    def do_rig(self, _):
        (self.inputs / "rig.toml").write_text(RIG.format(1) + f"# Number {self.serial}\n", "utf-8")
        return "rig", self.study, self.inputs / "rig.toml"

    def do_settings(self, after):
        after.revisit_days = self.serial
        return "settings", self.study, "--revisit-days", self.serial

    def do_adopt(self, _):
        return "adopt", self.study, self.rng.choice(["700", "default"])

    def do_export(self, _):
        return "export", self.study, self.root / f"rois-{self.serial}"

    def do_convert(self, _):
        if (label := self.some_cube()) and self.rows[label].complete:
            return (
                "convert",
                self.study / "cubes" / self.paths[label],
                self.root / f"{label[0]}_{self.serial}.h5",
            )
        return None

    def do_report(self, _):
        (self.study / "reports").mkdir(exist_ok=True)
        return "roster", self.study, "--csv", self.study / "reports" / f"{self.serial}.csv"

    def do_identify(self, after):
        if (label := self.some_cube()) and self.rows[label].usable and after.pictures.get(label):
            self.sought = label[0]
            return "identify", self.study, self.inputs / f"{after.pictures[label]}.png", "--roi"
        return None

    def do_put_back(self, _):
        """As 0.1.0 advised: copy the backup's registry over the study's."""
        theirs, copy = self.plain / REGISTRIES[0], self.study / REGISTRIES[1]
        if not theirs.exists() or self.unsettled or (self.newer and self.is_spoiled(copy)):
            return None
        shutil.copyfile(theirs, self.study / REGISTRIES[0])
        self.spoiled.add("a registry was put back")
        self.gone_from[self.study] = Model()  # That brought their IDs back, until a command has run.
        return ("rebuild" if self.newer and self.is_spoiled(theirs) else "list"), self.study

    def somebody(self, after, consent):
        if len(after.consents) > 1 and self.rng.random() < 0.7:
            return self.rng.choice(sorted(after.consents))
        after.consents[subject := f"Who-{self.serial:04d}"] = consent
        return subject

    def some_cube(self):
        """One whose file has the name that was seen: an interrupted step may yet give it another."""
        labels = [
            label
            for label, name in sorted(self.paths.items())
            if not any((self.study / "spool").glob(name[:16] + "*"))
        ]
        return self.rng.choice(labels) if labels else None

    def is_spoiled(self, path):
        return not path.exists() or sha256(path.read_bytes()) in self.spoiled

    def opens(self):
        return not self.is_spoiled(self.study / REGISTRIES[0])

    def damage(self):
        self.serial += 1
        folder = self.rng.choice([self.study, self.study, self.plain, self.secret])
        kinds = {}
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            kinds.setdefault(path.relative_to(folder).parts[0], []).append(path)
        if not kinds:
            return
        path = self.rng.choice(self.rng.choice(list(kinds.values())))
        name, was_spoiled = path.relative_to(folder).as_posix(), self.is_spoiled(path)
        if folder == self.study and name.startswith("records/") and self.rng.random() < 0.5:
            path = folder / (name := REGISTRIES[1]) if (folder / REGISTRIES[1]).exists() else path
            name, was_spoiled = path.relative_to(folder).as_posix(), self.is_spoiled(path)
        how = (
            self.rng.choice(["flips", "flips", "truncations", "deletions"])
            if path.stat().st_size
            else "deletions"
        )
        if how == "deletions":
            path.unlink()
        elif how == "flips":
            flip(path, self.rng.getrandbits(40))
        else:
            truncate(path, self.rng.choice([0, self.rng.random()]))
        content = path.read_bytes() if path.exists() else b""
        self.spoiled |= {sha256(content), sha256(decrypted(content) or b"")}
        self.history.append((how, path))
        self.tally.update(["steps", how])
        self.held = self.good_copies()
        settled = not self.unsettled and name in self.recorded if folder == self.study else False
        if settled and not was_spoiled and not name.endswith(".tmp"):
            assert not run("check", copy_folder(folder, self.top / "seen")).ok, f"{name}: {how} unreported"
        if folder == self.study and self.newer and all(self.is_spoiled(folder / one) for one in REGISTRIES):
            self.recover_without_registry()
        else:
            unsure = folder == self.study and (
                name.startswith("spool/") or (self.unsettled and name.startswith(("re", "cubes/")))
            )
            self.compare([self.model, *filter(None, [self.unsettled])], exact=not unsure, acted=False)
        self.require_erased_and_nothing_else()

    def recover_without_registry(self):
        """Both copies are gone. That must be said, and nobody who withdrew may come back."""
        self.tally.update(["registries lost whole"])
        assert not run("list", self.study).ok
        marks = len(list(self.study.glob("records/withdrawn-*"))) + len(
            list(self.study.glob("records/discarded-*"))
        )
        restoring = self.do_restore(None) if self.rng.random() < 0.5 and marks == self.marks else None
        outcome = run(*(restoring or ("rebuild", self.study)))
        assert not outcome.ok
        self.history.append((restoring, outcome.err))
        for problem in outcome.json["problems"]:
            if " cannot be registered." in problem:
                assert run("discard", self.study, problem.partition(" cannot be")[0], "--reason", "r").ok
        if self.unsettled:
            self.model.withdrawn, self.model.erased = self.unsettled.withdrawn, self.unsettled.erased
        self.compare([self.model], exact=False)
        self.unsettled = None
        for folder in (self.plain, self.secret):  # They know more than the study does now, and refuse it.
            shutil.rmtree(folder, ignore_errors=True)
        self.held = self.good_copies()

    def observe(self, folder):
        """Return what a copy of the study answers, after a rebuild if it refuses to, and that copy."""
        seen = copy_folder(folder, self.top / "seen")
        try:
            opened = api.Study(seen)
        except api.PalmlabError:
            assert self.spoiled, "It refuses, though nothing was damaged."
            assert self.newer, "Only a rebuild could show whether the registry's content survives."
            run("rebuild", seen)
            opened = api.Study(seen)
        registry = opened._study.registry
        rows = {(r.subject, r.hand, r.session, r.sample): r for r in opened.cubes()}
        assert len(rows) == len(opened.cubes()), "Two cubes share a label."
        verdicts = {label: record.verdict.replace("doubtful", "pass") for label, record in rows.items()}
        consents = {volunteer.subject: volunteer.consent_version for volunteer in registry.volunteers()}
        stopped = {one.subject for one in registry.volunteers() if getattr(one, "stopped_utc", "")}
        return Model(consents, stopped, verdicts, registry.settings().revisit_days), rows, opened

    def compare(self, allowed, *, exact=True, acted=True):
        """No answer has changed silently: the study is one of the `allowed` models, which it then becomes."""
        found, self.rows, opened = self.observe(self.study)
        seen = opened.folder
        self.paths = {label: f"{row.cube_id}.h5" for label, row in self.rows.items()}
        if exact:
            assert found in allowed, f"{found}\nis none of\n{allowed}\nafter {self.history[-4:]}"
        like = next((model for model in allowed if model == found), None)
        if like is None:
            like = allowed[-1]
            like.pictures = {
                label: self.picture_of(seen / "cubes" / name) or self.picture_at.get(name)
                for label, name in self.paths.items()
            }
        found.pictures, found.withdrawn, found.erased = (
            dict(like.pictures),
            set(like.withdrawn),
            set(like.erased),
        )
        if acted:
            lagging = self.newer and contents_differ(*(self.study / name for name in REGISTRIES))
            pending = lagging or len(allowed) > 1
            self.unsettled = (self.unsettled or self.model) if pending else None
            self.marks = len(list(self.study.glob("records/withdrawn-*"))) + len(
                list(self.study.glob("records/discarded-*"))
            )
            if not pending:
                self.recorded = {name for name in contents(self.study) if name.startswith(CHECKSUMMED[:-1])}
        self.model = found
        self.picture_at |= {name: found.pictures.get(label) for label, name in self.paths.items()}
        self.require_gone(contents(seen), found)
        self.compare_rois(opened)

    def compare_rois(self, opened):
        usable = {label for label, row in self.rows.items() if row.usable}
        try:
            rois, records = opened.rois([700]) if usable else ([], [])
        except api.PalmlabError:
            if any(self.rows[label].origin == "captured" for label in usable):
                return  # A capture that was passed is in other units than the imports, which is refused.
            assert any(self.is_spoiled(opened.path(self.rows[label])) for label in usable)
            return
        labels = [(r.subject, r.hand, r.session, r.sample) for r in records]
        assert set(labels) == usable
        for label, roi in zip(labels, rois, strict=True):
            if number := self.model.pictures.get(label):
                assert np.array_equal(roi[0], picture(number)), f"The ROI of {label} has changed."

    def after_backup(self, folder, outcome):
        if not any("under its old label" in problem for problem in outcome.json["problems"]):
            self.gone_from[folder] = deepcopy(self.model)
        if outcome.ok and self.rng.random() < 0.3 and "--quick" not in self.history[-1]:
            if self.newer:
                shutil.rmtree(restored := self.top / "restored", ignore_errors=True)
                with undisturbed(restored):
                    result = run("restore", folder, restored, "--identity", self.template / "key.txt")
                assert result.ok, result.err
            assert self.observe(restored if self.newer else folder)[0] == self.model

    def picture_of(self, path):
        if self.is_spoiled(path):
            return None
        key = sha256(path.read_bytes())
        if key not in self.picture_in:
            with CubeFile(path) as cube:
                values = cube.array()
            numbers = (n for n in range(self.serial, 0, -1) if np.array_equal(values, picture(n)[None]))
            self.picture_in[key] = next(numbers, None)
        return self.picture_in[key]

    def good_copies(self, folders=None):
        """The pictures, and the content of the other files, of which any folder has a good copy."""
        found = set()
        for files in folders or map(contents, self.gone_from):
            for name, content in files.items():
                if not name.startswith(CHECKSUMMED[2:]) or name.endswith(".tmp"):
                    continue
                if (key := sha256(content)) in self.spoiled:
                    continue
                if name.startswith("cubes/"):
                    if key not in self.picture_in:
                        (self.top / "cube.h5").write_bytes(content)
                        self.picture_of(self.top / "cube.h5")
                    # Not the file of an import that was cut short: that was never in the study.
                    found |= {self.picture_in[key]} & set(self.model.pictures.values())
                elif name.startswith(CHECKSUMMED[3:]):
                    found.add(content)
        return found - {None}

    def require_gone(self, files, model):
        traces = [subject.encode() for subject in model.withdrawn]
        traces += [cached_trace(number) for number in model.erased - {None}]
        for name, content in files.items():
            content += name.encode()
            left = [trace for trace in traces if trace in content]
            assert not left, f"{name} holds {left[0][:20]} after {self.history[-4:]}"
            if name.startswith("cubes/"):
                assert self.picture_in.get(sha256(content)) not in model.erased - {None}, f"{name} stays"

    def require_erased_and_nothing_else(self):
        """Nothing is left of whoever withdrew, and whatever else had a good copy still has one."""
        folders = list(map(contents, self.gone_from))
        for files, model in zip(folders, self.gone_from.values(), strict=True):
            self.require_gone(files, model)
        held, withdrawn = self.good_copies(folders), [subject.encode() for subject in self.model.withdrawn]
        lost = [
            one
            for one in self.held - held - self.model.erased
            if not (isinstance(one, bytes) and any(subject in one for subject in withdrawn))
        ]
        assert not lost, f"The last good copy of {str(lost[0])[:80]} went in {self.history[-4:]}"
        self.held = held


def contents_differ(one, other):
    return not (one.exists() and other.exists()) or one.read_bytes() != other.read_bytes()
