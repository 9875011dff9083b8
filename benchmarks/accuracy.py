"""Accuracy and false matches on real palms: python -m benchmarks.accuracy FOLDER

FOLDER holds tongji/manifest.csv (ROIs) and polyu/manifest.csv (whole hands).
"""

import csv
import sys
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import poisson

from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.errors import RoiError
from palmlab.core.monitor import Monitor
from palmlab.recognition.evaluation import evaluate
from palmlab.recognition.matchers.orientation.decisions import Gallery
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.protocol import Samples, folds
from palmlab.recognition.roi.extract import extract

CLAIMS_A_STRANGER = 20


def read_palms(folder, cropped):
    """ROIs, their labels, and the number of images that gave none."""
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as manifest:
        rows = list(csv.DictReader(manifest))
    rois, found = [], []
    for row in rows:
        image = cv2.imread(str(folder / row["path"]), cv2.IMREAD_GRAYSCALE)
        with suppress(RoiError):
            cube = ArrayCube(image[None], [float(row["wavelength_nm"])], CubeInfo(cropped=cropped))
            rois.append(extract(cube).rois[0])
            found.append(row)
    palm = np.unique([row["subject"] for row in found], return_inverse=True)[1]
    session, sample = (np.array([int(row[key]) for row in found]) for key in ("session", "sample"))
    return np.array(rois), Samples(palm, palm, session, sample), len(rows) - len(found)


def show_accuracy(what, rois, samples, matcher):
    result = evaluate(lambda _: rois, 1, samples, make_matcher(matcher), Monitor())
    across = result.cross_session
    print(
        f"  {what}: rank-1 {result.overall.rank1:.3%}, EER {result.overall.eer:.3%}; "
        f"across sessions {across.rank1:.3%}, {across.eer:.3%}"
    )


def show_decisions(rois, samples):
    """A fifth of the palms are left out of each fold's gallery, and come as strangers."""
    rng = np.random.default_rng(0)
    named, searches, claims = [], {1e-1: [], 1e-2: [], 1e-3: []}, {1e-2: [], 1e-3: [], 1e-5: []}
    for number, fold in enumerate(folds(samples)):
        stranger = samples.palm % 5 == number
        enrolled = fold.gallery[~stranger[fold.gallery]]
        gallery = Gallery.of(rois[enrolled, None], samples.palm[enrolled])
        for probe in fold.probes[~stranger[fold.probes]]:
            decision = gallery.identify(rois[probe, None])
            named.append(decision.matched and decision.candidates[0].palm == samples.palm[probe])
        for roi in rois[stranger, None]:
            for rate, matches in searches.items():
                matches.append(gallery.identify(roi, rate).matched)
            for rate, matches in claims.items():
                claimed = rng.choice(samples.palm[enrolled], CLAIMS_A_STRANGER)
                matches += [gallery.verify(roi, palm, rate).matched for palm in claimed]
    print(f"  enrolled probes named: {np.mean(named):.3%} of {len(named):,}")
    for kind, trials in (("searches", searches), ("claims", claims)):
        for rate, matches in trials.items():
            bound = poisson.ppf(0.95, rate * len(matches))
            print(f"  {kind} at {rate:g}: {sum(matches)} false in {len(matches):,} (95 % bound {bound:.0f})")


def disturbed(rois, turn_deg, scale):
    """Each ROI turned and scaled at random, by up to this much either way."""
    amounts = np.random.default_rng(0).uniform(-1, 1, (len(rois), 2))
    warps = (cv2.getRotationMatrix2D((63.5, 63.5), turn_deg * a, scale**b) for a, b in amounts)
    pairs = zip(rois, warps, strict=True)
    return np.array([cv2.warpAffine(*pair, (128, 128), borderMode=cv2.BORDER_REFLECT) for pair in pairs])


def main(folder):
    for name, cropped in (("tongji", True), ("polyu", False)):
        rois, samples, failed = read_palms(folder / name, cropped)
        print(f"{name}: {len(samples):,} ROIs, {failed} failures to acquire")
        show_accuracy("2dpca", rois, samples, "2dpca")
        show_accuracy("code", rois, samples, "code")
        show_accuracy("code, every ROI off by up to 6° and 7 %", disturbed(rois, 6, 1.07), samples, "code")
        show_decisions(rois, samples)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
