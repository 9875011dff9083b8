"""False matches in galleries of any size: python -m benchmarks.false_matches FOLDER SET [SEARCHES]

FOLDER/SET/manifest.csv lists the palms. Each gallery is drawn anew for a few searches by strangers, with one
or three samples of each palm. A camera's pattern multiplies the images as they come, before the ROI is cut;
the palm is located without it. Patterns differ in grain, with features from 2 to 10 pixels wide.
"""

import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.accuracy import read_images
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.matchers.orientation.decisions import Gallery
from palmlab.recognition.protocol import folds
from palmlab.recognition.roi.placement import ROI_BOX
from palmlab.recognition.roi.resample import cut, resized

RATE = 1e-3
GALLERY_PALMS = (1, 2, 3, 5, 10, 100)
PATTERNS = (0.0, 0.01, 0.03, 0.05)  # Root mean square.
GRAINS_PX = (0.8, 1.2, 2.0, 3.0, 4.0)  # Of the Gaussian that blurs white noise.


def pattern(shape, rng):
    grain = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), rng.choice(GRAINS_PX))
    return grain / grain.std()


def seen_through(gain, images, extractions):
    """Return the reader of views in 8-bit images that `gain` multiplies."""

    @cache
    def roi(sample):
        image, placement = np.minimum(np.round(images[sample][0] * gain), 255), extractions[sample].placement
        return cut(image, placement, ROI_BOX, 128) if placement else resized(image, 128, 128)

    return lambda some: Views(
        np.array([roi(one) for one in some])[:, None], np.array([extractions[one].places for one in some])
    )


def trial(read, samples, fold, palms, searches, rng):
    """Return the strangers' least distances over the threshold, and which enrolled probes were named."""
    everybody = np.unique(samples.palm)
    chosen = rng.choice(everybody, min(palms, len(everybody) * 4 // 5), replace=False)
    enrolled = fold.gallery[np.isin(samples.palm[fold.gallery], chosen)]
    if rng.random() < 0.25:
        enrolled = enrolled[np.unique(samples.palm[enrolled], return_index=True)[1]]
    gallery = Gallery.of(read(enrolled), samples.palm[enrolled], samples.person[enrolled])
    strangers = rng.permutation(np.flatnonzero(~np.isin(samples.person, samples.person[enrolled])))[:searches]
    nearest = np.array([gallery.distances(read([probe]), RATE).min() for probe in strangers])
    named = []
    for probe in rng.permutation(fold.probes[np.isin(samples.palm[fold.probes], chosen)])[: searches // 4]:
        decision = gallery.identify(read([probe]), RATE)
        named.append(decision.matched and decision.candidates[0].palm == samples.palm[probe])
    return nearest / gallery.threshold(RATE, len(enrolled)), named


def main(folder, searches):
    images, extractions, samples, _ = read_images(folder, most_palms=200, most_samples=10)
    fold, rng = folds(samples)[0], np.random.default_rng(0)
    each = -(-searches // (len(PATTERNS) * len(GALLERY_PALMS)))
    total = false = 0
    for share in PATTERNS:
        for palms in GALLERY_PALMS:
            margins, named = [], []
            while len(margins) < each:
                read = seen_through(
                    1 + np.float32(share) * pattern(images[0].shape[1:], rng), images, extractions
                )
                found = trial(read, samples, fold, palms, min(20 + palms, 90, each - len(margins)), rng)
                margins, named = [*margins, *found[0]], named + found[1]
            matched = int((np.array(margins) <= 1).sum())
            total, false = total + len(margins), false + matched
            print(
                f"{folder.name}, pattern {share:.0%}, {palms} palms: {matched} false in {len(margins):,}, "
                f"nearest {min(margins):.3f} of the threshold; {sum(named)} of {len(named)} enrolled named",
                flush=True,
            )
    print(f"{folder.name}: {false} false matches in {total:,} searches, where {RATE * total:.0f} are allowed")


if __name__ == "__main__":
    main(Path(sys.argv[1]) / sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 10_000)
