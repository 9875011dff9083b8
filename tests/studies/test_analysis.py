import shutil
import warnings
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from palmlab.analysis import rois
from palmlab.analysis.rois import load_rois
from palmlab.core.errors import Cancelled
from palmlab.core.monitor import Monitor
from palmlab.jobs import pools as workers
from palmlab.storage.roi_cache import pack
from tests.support import BANDS_NM, ok, refused


def all_rois(study, monitor=None, scheduler=None):
    loaded = load_rois(study, study.registry.cubes(), BANDS_NM, monitor or Monitor(), scheduler)
    return loaded.cubes(range(len(loaded.records)), BANDS_NM)


def test_evaluate_and_bands_agree(roi_study, tmp_path):
    result = ok("evaluate", roi_study.folder, "--plots", tmp_path / "plots")
    assert [result[key] for key in ("matcher", "rank1", "probes", "failed_to_acquire")] == ["code", 1, 40, 0]
    assert result["simulated"]
    assert all(Path(path).exists() for path in result["plots"])

    found = ok(
        "bands", roi_study.folder, "--cu", "0.5,0.9", "--max-bands", 2, "--only", "560,700,960", "--adopt"
    )
    assert [(best["cu"], len(best["bands_nm"])) for best in found["best"]] == [
        (0.5, 1),
        (0.5, 2),
        (0.9, 1),
        (0.9, 2),
    ]
    for best in found["best"]:
        assert 850 not in best["bands_nm"]
        bands = ",".join(map(str, best["bands_nm"]))
        direct = ok("evaluate", roi_study.folder, "--matcher", "2dpca", "--cu", best["cu"], "--bands", bands)
        assert direct["rank1"] == pytest.approx(best["rank1"], abs=1e-12)
    assert (
        ok("evaluate", roi_study.folder)["bands_nm"]
        == found["adopted_bands_nm"]
        == found["adoption"]["bands_nm"]
    )
    assert not list(roi_study.scratch_folder.iterdir())


def test_a_corrupt_cube_is_reported_and_stops_nothing(roi_study, tmp_path):
    shutil.rmtree(roi_study.cache_folder)
    path = roi_study.cube_path(roi_study.registry.cubes()[5].cube_id)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    result = ok("bands", roi_study.folder, "--max-bands", 1, "--cu", "0.9", "--report", tmp_path / "report")
    assert (result["failed_to_acquire"], result["failures"][0]["path"]) == (1, str(path))
    assert "S3-0001 left, session 2, sample 2" in Path(result["report"]).read_text("utf-8")
    path.write_bytes(whole)
    assert ok("evaluate", roi_study.folder)["failed_to_acquire"] == 0


def test_requests_that_cannot_be_met(roi_study, empty):
    assert "no usable cubes" in refused("evaluate", empty.folder)
    assert "no band at 555 nm" in refused("evaluate", roi_study.folder, "--bands", "555,700")
    assert "no band at 555 nm" in refused("adopt", roi_study.folder, "555")
    assert "Cu" in refused("evaluate", roi_study.folder, "--matcher", "2dpca", "--cu", 95)


def test_crops_imported_as_whole_hands_give_no_roi_and_the_remedy(roi_study, empty, tmp_path):
    rows = ["path,subject,session,sample,wavelength_nm"]
    for number, roi in enumerate(
        np.load(ok("export", roi_study.folder, tmp_path / "out", "--bands", 560)["path"])[::4]
    ):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.uint8(255 * roi[0]))
        rows.append(f"{number}.png,P{number},1,1,560")
    (tmp_path / "crops.csv").write_text("\n".join(rows))
    assert ok("import", empty.folder, tmp_path / "crops.csv")["without_roi"] == 16
    assert "--roi" in refused("evaluate", empty.folder)


def test_the_same_seed_simulates_the_same_study(tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        ok("simulate", tmp_path / name, "--palms", 1, "--samples", 1, "--seed", seed, "--roi", "--bands", 700)
    a, b, c = (np.load(ok("export", tmp_path / n, tmp_path / f"{n}-rois")["path"]) for n in "abc")
    assert (a == b).all()
    assert (a != c).any()


def test_whole_frames_can_be_simulated(tmp_path):
    assert ok("simulate", tmp_path / "s", "--palms", 2, "--samples", 1, "--bands", 760)["cubes"] == 4
    result = ok("evaluate", tmp_path / "s")
    assert (result["rank1"], result["probes"], result["failed_to_acquire"]) == (1, 2, 0)


def test_extraction_resumes_after_an_interruption(study, monkeypatch):
    expected = all_rois(study)
    shutil.rmtree(study.cache_folder)
    monkeypatch.setattr(workers, "_WORTH_A_POOL_S", np.inf)
    monitor = Monitor(lambda stage, done, total: done == 2 and monitor.cancel.set())
    with pytest.raises(Cancelled):
        all_rois(study, monitor)
    opened, from_file = [], rois._from_file
    monkeypatch.setattr(rois, "_from_file", lambda path: opened.append(path) or from_file(path))
    np.testing.assert_array_equal(all_rois(study), expected)
    assert len(opened) == 5


def test_a_cache_never_speaks_for_another_cube_and_heals_when_cut_short(study):
    expected = all_rois(study)
    first, second = study.registry.cubes()[:2]
    swapped = [first._replace(slot=second.slot), second._replace(slot=first.slot)]
    np.testing.assert_array_equal(
        load_rois(study, swapped, BANDS_NM, Monitor()).cubes([0, 1], BANDS_NM), expected[:2]
    )
    band = next(study.cache_folder.glob("*/700.00nm.slots"))
    band.write_bytes(band.read_bytes()[:100_000])
    np.testing.assert_array_equal(all_rois(study), expected)


def test_a_new_version_of_the_rois_replaces_the_old_cache(study, monkeypatch):
    monkeypatch.setattr(rois, "ROI_VERSION", 999)
    all_rois(study)
    assert [path.name for path in study.cache_folder.glob("rois-*")] == ["rois-999"]


def test_worker_processes_and_a_dask_cluster_cut_identical_rois(study, monkeypatch):
    distributed = pytest.importorskip("distributed")
    expected = all_rois(study)
    shutil.rmtree(study.cache_folder)
    monkeypatch.setattr(workers, "_WORTH_A_POOL_S", 0)
    np.testing.assert_array_equal(all_rois(study), expected)
    shutil.rmtree(study.cache_folder)
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        warnings.catch_warnings(action="ignore"),
        distributed.LocalCluster(n_workers=1, **loopback) as cluster,
    ):
        np.testing.assert_array_equal(all_rois(study, scheduler=cluster.scheduler_address), expected)
        assert cluster.scheduler.n_tasks > 0


def test_work_run_apart_reports_and_can_be_cancelled():
    def count_forever(monitor):
        while True:
            monitor.report("Counting", 1, 2)
            monitor.cancel.wait(0.01)

    seen = []
    monitor = Monitor(lambda *report: (seen.append(report), monitor.cancel.set()))
    with pytest.raises(Cancelled):
        workers.run_in_process(count_forever, monitor)
    assert seen[0] == ("Counting", 1, 2)


@given(arrays(np.uint16, (1, 128, 128)), st.sampled_from([1.0, 1e-4, -3.7e5]))
def test_packing_is_exact_for_counts_and_close_for_anything(counts, scale):
    values = counts * np.float32(scale)
    (packed,) = pack(values)
    unpacked = packed["levels"] * packed["step"] + packed["offset"]
    np.testing.assert_allclose(
        unpacked, values[0], rtol=0, atol=0 if scale == 1 else np.abs(values).max() / 60000
    )
