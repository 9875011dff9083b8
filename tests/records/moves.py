"""The commands that the state machine draws from."""

import shutil

import cv2
import numpy as np

from palmlab.core.cube import CubeInfo
from palmlab.core.labels import Label
from palmlab.core.plan import Frame, Step
from palmlab.storage.spool import SpoolWriter
from tests.records.model import (
    KEY,
    REGISTRIES,
    RIG,
    Model,
    picture,
)


class Moves:
    """Each `do_` returns a command, and makes `after` what the study must be once that has succeeded."""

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
