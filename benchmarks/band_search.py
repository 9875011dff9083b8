"""The band study against an exhaustive NumPy loop, which is timed on a sample and extrapolated.

    palmlab simulate STUDY --palms 390 --samples 7 --seed 1 --roi
    python -m benchmarks.band_search STUDY [--sizes 3 4 5] [--hard] [--code]

The loop's time is its search alone: the distance tables are given to it free. `--hard` times the search with
the light changed at random for each sample, and a little for each band.
`--code` times the study by each matcher.
"""

import argparse
import tempfile
import time
from functools import partial
from math import comb
from pathlib import Path

import numpy as np

from benchmarks.measure import compare, duration, median_s, peak_memory
from palmlab.analysis.band_study import run_band_study
from palmlab.analysis.selection import selected
from palmlab.core.bands import describe_bands
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.search import compile_search
from palmlab.recognition.bands.study import study_bands
from palmlab.recognition.evaluation import evaluate
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.protocol import folds
from palmlab.study.folder import StudyFolder
from tests.bands.brute_force import band_table

CUS = (0.85, 0.90, 0.95)
SAMPLED_BANDS = 14
LOOP = "NumPy loop (extrapolated)"


def loop_s(selection):
    """Seconds for one combination at one Cu in all folds, with buffers and partial sums reused."""
    fold, *others = folds(selection.samples)
    bands = np.unique(np.linspace(0, len(selection.bands_nm) - 1, SAMPLED_BANDS).astype(int))
    tables = [band_table(make_matcher("2dpca"), selection.band_rois(band), fold) for band in bands]
    probe_palm, gallery_palm = selection.samples.palm[fold.probes], selection.samples.palm[fold.gallery]
    stem, fused = tables[0] + tables[-1], np.empty_like(tables[0])

    def score_each_last_band():
        for table in tables:
            np.add(stem, table, out=fused)
            np.count_nonzero(gallery_palm[fused.argmin(axis=1)] == probe_palm)

    return median_s(score_each_last_band, repeats=25) / len(tables) * (1 + len(others))


def run(study, **options):
    with peak_memory() as peak:
        start_s, start_cpu_s = time.perf_counter(), time.process_time()
        found = run_band_study(study, Monitor(), **options).study
        whole_s, cpu_s = time.perf_counter() - start_s, time.process_time() - start_cpu_s
    print(
        f"\nUp to {options['max_bands']} bands: {duration(cpu_s)} of CPU, {peak[0] / 1e9:.2f} GB at the peak"
    )
    return found, whole_s


def dimmed(band_rois, band):
    """A band under light that changes by 6 % from sample to sample, and by 1.5 % more from band to band."""
    rois = band_rois(band)
    common, own = (np.random.default_rng(seed).normal(size=(len(rois), 1, 1)) for seed in (0, band + 1))
    return rois * np.float32(1 + 0.06 * common + 0.015 * own)


def search_hard_data(selection, combination_s):
    with tempfile.TemporaryDirectory() as folder:
        found = study_bands(
            partial(dimmed, selection.band_rois),
            selection.bands_nm,
            selection.samples,
            matcher=make_matcher("2dpca"),
            cu=CUS[-1:],
            cube_rois=lambda indices: selection.rois.cubes(indices, selection.bands_nm),
            scratch=Path(folder),
            monitor=Monitor(),
        )
    rank1, bands = found.curves[0].band_rank1, len(selection.bands_nm)
    baseline_s = (comb(bands, 2) + comb(bands, 3)) * combination_s
    compare(
        f"Search with single bands at {rank1.min():.0%} to {rank1.max():.0%}",
        found.search_s,
        LOOP,
        baseline_s,
    )


def show_winners(found, selection):
    for best in found.best:
        bands = [selection.band_rois(selection.bands_nm.index(nm)) for nm in best.bands_nm]
        matcher = make_matcher("2dpca", best.cu)
        alone = evaluate(bands.__getitem__, best.size, selection.samples, matcher, Monitor())
        print(
            f"  Cu {best.cu:g}, {describe_bands(best.bands_nm)}: rank-1 {best.rank1:.4%}, "
            f"by evaluate {alone.overall.rank1:.4%}, held out {best.held_out_rank1:.4%}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", choices=[3, 4, 5], default=[3, 4, 5])
    parser.add_argument("--hard", action="store_true")
    parser.add_argument("--code", action="store_true")
    arguments = parser.parse_args()
    study = StudyFolder.open(arguments.study)
    with selected(study, None, Monitor()) as selection:
        bands, combination_s = len(selection.bands_nm), loop_s(selection)
    print(f"{len(selection.samples):,} {'simulated ' * selection.simulated}samples, {bands} bands")
    print(f"NumPy loop: {duration(combination_s)} for a combination in both folds")
    compile_search()
    if arguments.hard:
        search_hard_data(selection, combination_s)
    if arguments.code:
        (_, code_s), (_, paper_s) = (run(study, max_bands=3, matcher=name) for name in ("code", "2dpca"))
        compare("Whole study by code", code_s, "by 2dpca", paper_s)
    if 3 in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            found, whole_s = run(study, max_bands=3, cu=CUS, report=Path(folder))
        baseline_s = len(CUS) * (comb(bands, 2) + comb(bands, 3)) * combination_s
        compare("Search of pairs and triples, three Cu", found.search_s, LOOP, baseline_s)
        compare("Whole study with its report", whole_s, LOOP, baseline_s)
        show_winners(found, selection)
    if 4 in arguments.sizes:
        found, _ = run(study, max_bands=4, cu=CUS)
        baseline_s = len(CUS) * comb(bands, 4) * combination_s
        compare("Search up to quadruples, three Cu", found.search_s, f"{LOOP}, quadruples alone", baseline_s)
    if 5 in arguments.sizes:
        _, whole_s = run(study, max_bands=5, cu=CUS[-1:])
        compare("Whole study, one Cu", whole_s, f"{LOOP}, quintuples alone", comb(bands, 5) * combination_s)


if __name__ == "__main__":
    main()
