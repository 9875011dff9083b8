"""The band study against an exhaustive NumPy loop, which is timed on a sample and extrapolated.

    palmlab simulate STUDY --palms 390 --samples 7 --seed 1 --roi
    python -m benchmarks.band_search STUDY [--sizes 3 4 5] [--hard] [--code]

The loop's time is its search alone: the distance tables are given to it free. `--hard` times the search with
the light changed at random. `--code` times the whole study by each matcher.
"""

import argparse
import tempfile
import time
from math import comb
from pathlib import Path

import numpy as np

from benchmarks.measure import compare, duration, median_s, peak_memory
from palmlab.analysis.band_study import run_band_study
from palmlab.analysis.selection import selected
from palmlab.core.bands import describe_bands
from palmlab.core.cores import core_count
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.search import Labels, compile_search, count_errors, size_slices
from palmlab.recognition.evaluation import evaluate
from palmlab.recognition.matchers.pca2d import Pca2d
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.protocol import folds
from palmlab.study.folder import StudyFolder
from tests.bands.brute_force import band_table

CUS = (0.85, 0.90, 0.95)
SAMPLED_BANDS, SAMPLED_PROBES = 14, 160
LIGHT_CHANGES = [(0, 0), (0.06, 0.015), (0, 0.06)]  # For each sample, and for each of its bands.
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


def search_under_changing_light(selection):
    """In CPU time, so on one core against one: pairs and triples, for some of one fold's probes."""
    fold, palm, rng = folds(selection.samples)[0], selection.samples.palm, np.random.default_rng(0)
    probes = rng.choice(fold.probes, min(SAMPLED_PROBES, len(fold.probes)), replace=False)
    both, enrolled = np.concatenate([fold.gallery, probes]), len(fold.gallery)
    common, tables = rng.normal(size=(len(both), 1, 1)), {change: [] for change in LIGHT_CHANGES}
    for nm in selection.bands_nm:
        rois, own = selection.rois.cubes(both, [nm])[:, 0], rng.normal(size=common.shape)
        model = Pca2d().fit(rois[:enrolled:4])
        dark = model.encode(0 * rois[:1])
        lit = model.encode(rois) - dark  # The projection is linear, so the light can change after it.
        for (by_sample, by_band), found in tables.items():
            templates = lit * np.float32(1 + by_sample * common + by_band * own) + dark
            table = model.distances(templates[enrolled:], templates[:enrolled])
            found.append((table - table.mean()) / table.std())
    bands = len(selection.bands_nm)
    labels = Labels(palm[probes], np.zeros(len(probes), np.intp), palm[fold.gallery])
    core_count()  # Its first use loads a library.
    for (by_sample, by_band), found in tables.items():
        errors, stacked = np.zeros((1, size_slices(bands, 3)[-1].stop), np.uint16), np.array(found)
        # The loop gets as many rows as a whole fold has, so that they fit the cache no better.
        stem, last = (np.resize(table, (len(fold.probes), enrolled)) for table in stacked[:2])
        fused, start_s = np.add(stem, last), time.process_time()
        for _ in range(20):
            np.add(stem, last, out=fused).argmin(axis=1)
        middle_s = time.process_time()
        count_errors(stacked, labels, 3, errors, Monitor(), lambda done: None)
        search_s, rank1 = time.process_time() - middle_s, 1 - errors[0, :bands] / len(probes)
        loop_s = (middle_s - start_s) / 20 / len(stem) * len(probes) * (errors.size - bands)
        light = f"Light changed by {by_sample:.1%} a sample and {by_band:.1%} a band"
        compare(f"{light}, single bands at {rank1.min():.0%} to {rank1.max():.0%}", search_s, LOOP, loop_s)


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
        search_under_changing_light(selection)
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
