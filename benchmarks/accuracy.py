"""Accuracy and decisions on real palms: python -m benchmarks.accuracy FOLDER [SET ...] [--2dpca]

FOLDER holds a folder for each set, with its manifest.csv. `polyu` is of whole hands, and the others are of
ROIs. `xinhua-colours` takes the colours of `xinhua` as three bands. The matcher's settings were chosen on the
people of even number, so the others are also shown apart.
"""

import csv
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.errors import RoiError
from palmlab.core.monitor import Monitor
from palmlab.recognition.evaluation import evaluate
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.matchers.orientation.decisions import Gallery
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.metrics import ErrorCurve
from palmlab.recognition.protocol import Samples, folds
from palmlab.recognition.roi.extract import extract

SETS = ("xinhua", "iitd", "tongji", "polyu", "xinhua-colours")
COLOURS_NM = {"blue": 460.0, "green": 540.0, "red": 610.0}


def read_images(folder, colours=False, most_palms=np.inf, most_samples=np.inf):
    """The (band, y, x) images that gave an ROI, their extractions and labels, and how many gave none."""
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as manifest:
        rows, met = [], Counter()
        for row in csv.DictReader(manifest):
            palm = row["subject"], row["hand"]
            if met[palm] < most_samples if palm in met else len(met) < most_palms:
                met[palm] += 1
                rows.append(row)
    found = []
    for row in rows:
        image = cv2.imread(str(folder / row["path"]), cv2.IMREAD_COLOR if colours else cv2.IMREAD_GRAYSCALE)
        image = np.moveaxis(np.atleast_3d(image), 2, 0)
        bands_nm = [*COLOURS_NM.values()] if colours else [float(row["wavelength_nm"])]
        with suppress(RoiError):
            found.append(
                (image, extract(ArrayCube(image, bands_nm, CubeInfo(cropped=folder.name != "polyu"))), row)
            )
    images, extractions, kept = zip(*found, strict=True)
    palm = np.unique([row["subject"] + row["hand"] for row in kept], return_inverse=True)[1]
    person = np.unique([row["subject"] for row in kept], return_inverse=True)[1]
    session, sample = (np.array([int(row[key]) for row in kept]) for key in ("session", "sample"))
    return images, extractions, Samples(palm, person, session, sample), len(rows) - len(found)


def read_palms(folder, colours=False):
    """Views, their labels, and the number of images that gave none."""
    _, extractions, samples, failed = read_images(folder, colours)
    views = Views(np.array([one.rois for one in extractions]), np.array([one.places for one in extractions]))
    return views, samples, failed


def show_accuracy(views, samples, matcher):
    held_out = []

    def note(fold, table, scores):
        scores = scores.select(samples.person[fold.probes] % 2 == 1)
        held_out.append([np.mean(scores.rank == 1), ErrorCurve.of(scores.genuine, scores.impostor).eer()])

    bands = views.rois.swapaxes(0, 1)
    result = evaluate(
        bands.__getitem__,
        len(bands),
        samples,
        make_matcher(matcher),
        Monitor(),
        on_fold=note,
        views=views.pick,
    ).overall
    rank1, eer = np.mean(held_out, axis=0)
    print(
        f"  {matcher}: rank-1 {result.rank1:.3%}, EER {result.eer:.3%}; held out {rank1:.3%}, {eer:.3%}",
        flush=True,
    )


def show_decisions(what, views, samples):
    """A fifth of the people are left out, and three samples of session 1 of the others are enrolled."""
    fold, stranger = folds(samples)[0], samples.person % 5 == 0
    enrolled, probes = fold.gallery[~stranger[fold.gallery]], fold.probes[~stranger[fold.probes]]
    gallery = Gallery.of(views.pick(enrolled), samples.palm[enrolled], samples.person[enrolled])
    decisions = [gallery.decide(row) for row in gallery.table(views.pick, probes, Monitor(), "")]
    matched = np.array([decision.matched for decision in decisions])
    wrong = matched & (samples.palm[probes] != [one.matched and one.candidates[0].palm for one in decisions])
    odd = samples.person[probes] % 2 == 1
    print(
        f"  {what}: {(~matched).sum()} of {len(probes):,} enrolled probes turned away, "
        f"{wrong.sum()} misnamed; held out {(~matched[odd]).sum()} of {odd.sum():,}",
        flush=True,
    )


def main(folder, names, with_2dpca):
    for name in names:
        colours = name.endswith("-colours")
        views, samples, failed = read_palms(folder / name.removesuffix("-colours"), colours)
        print(f"{name}: {len(samples):,} ROIs, {failed} failures to acquire")
        for matcher in ["code", "2dpca"][: 1 + with_2dpca]:
            show_accuracy(views, samples, matcher)
        show_decisions("decisions", views, samples)
        for band, colour in enumerate(COLOURS_NM if colours else ()):
            show_decisions(f"{colour} alone", views.in_bands([band]), samples)


if __name__ == "__main__":
    main(
        Path(sys.argv[1]), [name for name in sys.argv[2:] if name != "--2dpca"] or SETS, "--2dpca" in sys.argv
    )
