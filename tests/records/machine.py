"""A state machine that ill-treats a study, and compares it with a model after each step.

It uses only the command line and what 0.1.0 had too, and leaves out any command that a palmlab lacks.
"""

import shutil
import tempfile
from collections import Counter
from copy import deepcopy
from pathlib import Path
from random import Random

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from tests.records.invariants import Invariants
from tests.records.mishaps import (
    commands,
    copy_folder,
    disk_full,
    flip,
    killed,
    run,
    truncate,
    undisturbed,
)
from tests.records.model import (
    KEY,
    REGISTRIES,
    RIG,
    Model,
    decrypted,
    sha256,
)
from tests.records.moves import Moves

# How often each is drawn. `capture` and `calibrate` start a rig and take seconds, so a short run has neither,
# and `sweep` writes a spool as a capture does.
WEIGHTS = {"import": 24, "enrol": 8, "sweep": 10, "relabel": 14, "overrule": 8, "discard": 6, "withdraw": 12}
WEIGHTS |= {"stop": 3, "backup": 18, "encrypt": 14, "restore": 14, "rebuild": 10, "check": 8, "rig": 5}
WEIGHTS |= {"settings": 3, "adopt": 2, "export": 3, "convert": 4, "report": 5, "identify": 5, "put_back": 4}
SLOW = {"capture": 0.2, "calibrate": 0.3}
NEWER = {"discard", "stop", "encrypt", "restore", "rebuild"}


class Records(Moves, Invariants, RuleBasedStateMachine):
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
        self.held, self.history, self.exports_lost = set(), [], False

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
        if self.exports_lost and done and kind == "withdraw":
            for left in map(Path, outcome.json["out_of_reach"]):
                if left.parent == self.study / "reports":
                    left.unlink()  # As the receipt asks: the study can no longer tell that it wrote it.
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
        restoring = self.do_restore(None) if self.rng.random() < 0.5 else None
        outcome = run(*(restoring or ("rebuild", self.study)))
        assert not outcome.ok
        self.history.append((restoring, outcome.err))
        for problem in outcome.json["problems"]:
            if " cannot be registered." in problem:
                assert run("discard", self.study, problem.partition(" cannot be")[0], "--reason", "r").ok
        if self.unsettled:
            self.model.withdrawn, self.model.erased = self.unsettled.withdrawn, self.unsettled.erased
        self.compare([self.model], exact=False)
        self.unsettled, self.exports_lost = None, True
        for folder in (self.plain, self.secret):  # They know more than the study does now, and refuse it.
            shutil.rmtree(folder, ignore_errors=True)
        self.held = self.good_copies()
