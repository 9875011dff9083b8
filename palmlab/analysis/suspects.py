"""A study's labels and samples that look wrong."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from palmlab.analysis.evidence import file_name
from palmlab.analysis.galleries import BandGallery, load_galleries
from palmlab.analysis.rois import load_rois, minding_withdrawals
from palmlab.analysis.screening import Flaw, Screening
from palmlab.analysis.selection import account_of, is_rejected_import, shows_no_palm
from palmlab.core.arrays import Integers
from palmlab.core.errors import StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.core.words import counted
from palmlab.recognition.kernel_cache import source_digest
from palmlab.recognition.label_check import Findings, LabelCheck
from palmlab.recognition.matchers.orientation import code
from palmlab.storage.sealed_json import read_sealed, write_sealed
from palmlab.study.folder import StudyFolder

Kind = Literal["same_palm", "stray", "wrong_hand", "duplicate", "blank", "doubtful_roi"]

_MOST_EVIDENCE = 3
_KEPT_VERSION = 1


@dataclass(frozen=True)
class Suspect:
    """Something that looks wrong. `cubes` are the ones to correct, and `evidence` a few that show why."""

    kind: Kind
    subjects: tuple[str, ...]
    reason: str
    cubes: tuple[CubeRecord, ...]
    evidence: tuple[CubeRecord, ...]


@dataclass(frozen=True)
class Suspects:
    """The suspects, gravest kind first, and the cubes that were looked at."""

    study: StudyFolder
    suspects: tuple[Suspect, ...]
    records: list[CubeRecord]
    bands_nm: list[tuple[float, ...]]  # Of each set of cubes that were compared with each other.

    def summary(self) -> dict[str, Any]:
        """Return the suspects, ready for JSON. `files` are the names under which the cubes came."""
        suspects = [
            {
                "kind": one.kind,
                "subjects": list(one.subjects),
                "reason": one.reason,
                "paths": [str(self.study.cube_path(cube.cube_id)) for cube in one.cubes],
                "files": [file_name(self.study, cube) for cube in one.cubes],
                "samples": [cube.title for cube in one.cubes],
            }
            for one in self.suspects
        ]
        return {
            "suspects": suspects,
            "samples": len(self.records),
            "simulated": any(record.simulated for record in self.records),
            "provenance": account_of(self.study, self.records, {"bands_nm": self.bands_nm}),
        }


def find_suspects(study: StudyFolder, monitor: Monitor) -> Suspects:
    """Check every usable cube and rejected import. Raise `StorageError` if the ROIs cannot be cached."""
    records = [record for record in study.registry.cubes() if record.usable or is_rejected_import(record)]
    with minding_withdrawals(study, records):
        cut = load_rois(study, [record for record in records if record.origin == "imported"], (), monitor)
        screenings = dict(zip(records, cut.screenings(records), strict=True))
        try:
            galleries = load_galleries(study, None, monitor)
        except StorageError:  # A read-only study may have ROIs and no templates.
            galleries = load_galleries(study, None, monitor, in_memory=True)
        suspects, company = list[Suspect](), dict[CubeRecord, list[CubeRecord]]()
        for gallery in galleries:
            if found := _check(gallery, screenings, monitor):
                cubes = gallery.rois.records
                groups = [[cubes[index] for index in group] for group in found.groups]
                company |= {cube: group for group in groups for cube in group}
                suspects += [*_same_palms(found, cubes, company), *_strays_and_copies(found, cubes)]
    flawed = list(_flawed(screenings, dict(cut.failures), company))
    explained = {cube for suspect in flawed if suspect.kind == "doubtful_roi" for cube in suspect.cubes}
    suspects = [
        one for one in suspects if len(one.subjects) > 1 or not explained.issuperset(one.cubes)
    ] + flawed
    suspects.sort(key=lambda suspect: get_args(Kind).index(suspect.kind))
    return Suspects(study, tuple(suspects), records, [gallery.bands_nm for gallery in galleries])


def _check(
    gallery: BandGallery, screenings: dict[CubeRecord, Screening], monitor: Monitor
) -> Findings | None:
    """Every evaluation asks, so the findings are kept until a cube or a label changes."""
    skin = np.any([code.shows_skin(band) for band in gallery.templates], axis=0)
    sound = [
        cube in screenings and not shows_no_palm(cube, screenings[cube]) for cube in gallery.rois.records
    ]
    if not len(samples := np.flatnonzero(skin & sound)):
        return None
    path = gallery.rois.cache.folder / f"labels-{'-'.join(f'{nm:g}' for nm in gallery.bands_nm[:8])}.json"
    key = _key(gallery, samples)
    if (kept := read_sealed(path, _KEPT_VERSION)) and kept["key"] == key:
        return Findings.from_json(kept)
    read = partial(gallery.rois.views, gallery.bands_nm)
    found = LabelCheck(gallery.templates, gallery.palm, read, lambda: gallery.whole, monitor).run(samples)
    if gallery.rois.study.writable:
        with suppress(StorageError):
            write_sealed(path, _KEPT_VERSION, {"key": key, **found.as_json()})
    return found


def _key(gallery: BandGallery, samples: Integers) -> str:
    """A digest of all that the check reads, and of its own code. The cubes and gaps stand for the ROIs."""
    cubes = [(cube.sha256, cube.gaps_px, cube.subject, cube.hand) for cube in gallery.rois.records]
    inputs = source_digest(LabelCheck.__module__), gallery.bands_nm, cubes, samples.tolist()
    digest = hashlib.sha256(repr(inputs).encode())
    for templates in gallery.templates:
        digest.update(np.ascontiguousarray(templates).data)
    return digest.hexdigest()


def _same_palms(
    found: Findings, cubes: Sequence[CubeRecord], company: dict[CubeRecord, list[CubeRecord]]
) -> Iterator[Suspect]:
    """Both hands of a person under two IDs are one suspect. The cubes to correct are the later ID's."""
    by_people = defaultdict(list)
    for pair in found.same_palms:
        first, second = cubes[pair[0]], cubes[pair[1]]
        by_people[frozenset((first.subject, second.subject))].append((first, second))
    for people, pairs in by_people.items():
        first, second = pairs[0]
        later = [one if one.subject == second.subject != other.subject else other for one, other in pairs]
        wrong = tuple(cube for one in later for cube in company[one])
        if len(people) == 1:
            reason = f"{_palm(first)} and {_palm(second)} are one palm. One of them has the wrong hand."
            yield Suspect("wrong_hand", (first.subject,), reason, wrong, pairs[0])
        else:
            matches = "; ".join(f"{_palm(one)} matches {_palm(other)}" for one, other in pairs)
            reason = f"{first.subject} and {second.subject} look like one person: {matches}."
            yield Suspect("same_palm", (first.subject, second.subject), reason, wrong, pairs[0])


def _strays_and_copies(found: Findings, cubes: Sequence[CubeRecord]) -> Iterator[Suspect]:
    for first, copy in ((cubes[one], cubes[other]) for one, other in found.copies):
        reason = f"{copy.title} is the same picture as {first.title}."
        yield Suspect(
            "duplicate", tuple(dict.fromkeys((copy.subject, first.subject))), reason, (copy,), (copy, first)
        )
    copies, unplaced = {copy for _, copy in found.copies}, defaultdict[CubeRecord, list[CubeRecord]](list)
    for stray in found.strays:
        strays, own = tuple(cubes[index] for index in stray.samples), cubes[stray.own]
        if stray.owner is None:
            unplaced[own] += [cube for cube in strays if not _vouched_for(cube)]
        elif not copies.issuperset(stray.samples.tolist()):
            owner = cubes[stray.owner]
            reason = f"{_some(strays)}: the palm is that of {_palm(owner)}."
            subjects = tuple(dict.fromkeys((own.subject, owner.subject)))
            yield Suspect(
                "stray" if len(subjects) > 1 else "wrong_hand",
                subjects,
                reason,
                strays,
                (strays[0], own, owner),
            )
    for own, alone in unplaced.items():
        if alone:
            reason = f"{_some(alone)}: no match with this palm or any other. Another hand, or badly cut."
            yield Suspect("stray", (own.subject,), reason, tuple(alone), (*alone[: _MOST_EVIDENCE - 1], own))


def _flawed(
    screenings: dict[CubeRecord, Screening],
    failures: dict[CubeRecord, str],
    company: dict[CubeRecord, list[CubeRecord]],
) -> Iterator[Suspect]:
    """What screening doubted, unless the cube matches one of its palm that was not in doubt."""
    found: dict[tuple[Kind, str, object, str], list[CubeRecord]] = defaultdict(list)
    for cube, screening in screenings.items():
        if not (screening.flaw or screening.hand or cube in failures) or _vouched_for(cube):
            continue
        others, palm = [screenings[other] for other in company.get(cube, ())], (cube.subject, cube.hand)
        if screening.flaw in (Flaw.BLANK, Flaw.NO_SKIN):
            found["blank", *palm, screening.reason].append(cube)
        elif cube in failures or (screening.flaw and all(other.flaw for other in others)):
            found[
                "doubtful_roi", *palm, f"No ROI. {failures[cube]}" if cube in failures else screening.reason
            ].append(cube)
        elif (wrong := screening.wrong_hand(cube.hand)) and all(other.hand != cube.hand for other in others):
            found["wrong_hand", *palm, wrong].append(cube)
    for (kind, subject, _, reason), cubes in found.items():
        yield Suspect(
            kind, (subject,), f"{_some(cubes)}: {reason}", tuple(cubes), tuple(cubes[:_MOST_EVIDENCE])
        )


def _vouched_for(cube: CubeRecord) -> bool:
    """Whether somebody has passed it, with a reason."""
    return cube.verdict == "pass" and bool(cube.reason)


def _palm(cube: CubeRecord) -> str:
    return f"{cube.subject} {cube.hand}" if cube.hand else cube.subject


def _some(cubes: Sequence[CubeRecord]) -> str:
    return cubes[0].title if len(cubes) == 1 else f"{_palm(cubes[0])}, {counted(len(cubes), 'sample')}"
