"""What must be true of the study and its backups after each step of the state machine."""

import shutil
from copy import deepcopy

import numpy as np

from palmlab import api
from palmlab.storage.cube_file import CubeFile
from tests.records.mishaps import (
    copy_folder,
    run,
    undisturbed,
)
from tests.records.model import (
    CHECKSUMMED,
    REGISTRIES,
    Model,
    cached_trace,
    contents,
    picture,
    sha256,
)


class Invariants:
    def is_spoiled(self, path):
        return not path.exists() or sha256(path.read_bytes()) in self.spoiled

    def opens(self):
        return not self.is_spoiled(self.study / REGISTRIES[0])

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
