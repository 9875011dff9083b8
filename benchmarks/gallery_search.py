"""A search of 100,000 templates: python -m benchmarks.gallery_search FOLDER [--all]

FOLDER holds tongji/manifest.csv. The first fold's gallery is padded with simulated palms, each mirrored,
turned and rolled into 128 unrelated templates. The shortlist is checked against the exhaustive search for
every tenth probe, or with --all for every probe of both folds.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np

from benchmarks.accuracy import read_palms
from benchmarks.measure import compare, duration, median_s
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.matchers.orientation.decisions import Gallery
from palmlab.recognition.protocol import folds
from palmlab_simulators.hand.roi_cube import roi_cube

TEMPLATES = 100_000
PEER_CODE_BYTES = 841
PEER = "an equal-byte count over 841-byte codes"


@numba.njit(nogil=True)
def count_equal_bytes(probe, gallery, counts):
    for index in range(len(gallery)):
        theirs, count = gallery[index], np.uint16(0)
        for place in range(PEER_CODE_BYTES):
            count = np.uint16(count + (probe[place] == theirs[place]))
        counts[index] = count


def peer_search_s():
    """The comparisons and the winner, with no encoding, on one core or on all, whichever is faster."""
    gallery = np.random.default_rng(0).integers(0, 12, (TEMPLATES, PEER_CODE_BYTES), np.uint8)
    counts = np.empty(TEMPLATES, np.uint16)
    threads = numba.config.NUMBA_NUM_THREADS

    def search(shares):
        own, *others = zip(np.array_split(gallery, shares), np.array_split(counts, shares), strict=True)
        jobs = [pool.submit(count_equal_bytes, gallery[0], *part) for part in others]
        count_equal_bytes(gallery[0], *own)
        for job in jobs:
            job.result()
        return counts.argmax()

    with ThreadPoolExecutor(threads) as pool:
        return min(median_s(lambda shares=shares: search(shares), 101) for shares in (1, threads))


def simulated_templates(count):
    templates = []
    for number in range(-(-count // 128)):
        roi = roi_cube(f"padding {number}", "left", 1, 1, [550.0]).corrected(0)
        views = [np.rot90(face, turns) for face in (roi, roi.T) for turns in range(4)]
        rolls = [(32 * down, 32 * across) for down in range(4) for across in range(4)]
        templates.append(code.encode(np.array([np.roll(v, roll, (0, 1)) for v in views for roll in rolls])))
    return np.concatenate(templates)[:count]


def timed(gallery, rois):
    decisions, times_s = [], []
    for roi in rois:
        start_s = time.perf_counter()
        decisions.append(gallery.identify(roi[None]))
        times_s.append(time.perf_counter() - start_s)
    return decisions, times_s


def main(folder, everything):
    rois, samples, _ = read_palms(folder / "tongji", cropped=True)
    code.warm_up()
    padding = simulated_templates(TEMPLATES)
    for fold in folds(samples)[: 2 if everything else 1]:
        places = np.random.default_rng(0).choice(TEMPLATES, len(fold.gallery), replace=False)
        templates, palm = padding.copy(), -1 - np.arange(TEMPLATES)
        templates[places], palm[places] = code.encode(rois[fold.gallery]), samples.palm[fold.gallery]
        gallery = Gallery([templates], palm)
        print(f"First search, which builds the shortlister: {duration(timed(gallery, rois[:1])[1][0])}")

        peer_s = peer_search_s()
        decisions, times_s = timed(gallery, rois[fold.probes])
        compare(f"Mean search for {len(times_s):,} enrolled probes", np.mean(times_s), PEER, peer_s)
        compare("Median", np.median(times_s), PEER, peer_s)
        strangers, times_s = timed(gallery, rois[fold.probes[::100], ::-1])
        compare("Mean search for a stranger, which is exhaustive", np.mean(times_s), PEER, peer_s)

        winners = np.array([decision.candidates[0].index for decision in decisions])
        named = [decision.matched for decision in decisions] & (palm[winners] == samples.palm[fold.probes])
        print(f"Named: {named.mean():.3%}; strangers matched: {sum(one.matched for one in strangers)}")
        checked = np.arange(0, len(winners), 1 if everything else 10)
        kept = 0
        for part in np.array_split(checked, len(checked) // 100):
            table = code.distances(code.encode(rois[fold.probes[part]]), templates)
            kept += (table.argmin(axis=1) == winners[part]).sum()
        print(f"Probes that keep the winner of the exhaustive search: {kept:,} of {len(checked):,}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--all" in sys.argv)
