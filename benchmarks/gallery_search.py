"""A search of 100,000 templates: python -m benchmarks.gallery_search FOLDER

FOLDER holds tongji/manifest.csv. The first fold's gallery is padded with simulated palms, each mirrored,
turned and rolled into 128 unrelated templates. Every fifth probe is looked for.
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
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.matchers.orientation.decisions import Gallery, warm_up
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


def padding(simulated, number):
    roi = np.rot90(simulated[number // 128].T if number & 64 else simulated[number // 128], number >> 4 & 3)
    return np.roll(roi, (32 * (number >> 2 & 3), 32 * (number & 3)), (0, 1))


def timed(gallery, rois):
    decisions, times_s = [], []
    for roi in rois:
        start_s = time.perf_counter()
        decisions.append(gallery.identify(roi))
        times_s.append(time.perf_counter() - start_s)
    return decisions, times_s


def main(folder):
    views, samples, _ = read_palms(folder / "tongji")
    warm_up()
    fold, names = folds(samples)[0], (f"padding {number}" for number in range(TEMPLATES // 128 + 1))
    simulated = [roi_cube(name, "left", 1, 1, [550.0]).corrected(0) for name in names]
    places = np.random.default_rng(0).choice(TEMPLATES, len(fold.gallery), replace=False)
    real, palm = (
        dict(zip(places.tolist(), views.rois[fold.gallery, 0], strict=True)),
        -1 - np.arange(TEMPLATES),
    )
    palm[places] = samples.palm[fold.gallery]

    def read(some):
        return Views.cropped(
            np.array([real[n] if n in real else padding(simulated, n) for n in some])[:, None]
        )

    parts = np.array_split(np.arange(TEMPLATES), 400)
    gallery = Gallery([np.concatenate([code.encode(read(part).rois[:, 0]) for part in parts])], palm, read)
    print(f"First search, which lays out the skim: {duration(timed(gallery, views.rois[:1])[1][0])}")

    peer_s, probes = peer_search_s(), fold.probes[::5]
    decisions, times_s = timed(gallery, views.rois[probes])
    compare(f"Median search for {len(probes):,} enrolled probes", np.median(times_s), PEER, peer_s)
    strangers, times_s = timed(gallery, views.rois[probes[::5], :, ::-1])
    compare("Median search for a stranger", np.median(times_s), PEER, peer_s)
    winners = np.array([decision.candidates[0].palm for decision in decisions])
    named = [decision.matched for decision in decisions] & (winners == samples.palm[probes])
    print(f"Named: {named.mean():.3%}; strangers matched: {sum(one.matched for one in strangers)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
