"""The rig with no volunteer: the bench, the support bundle, and cables that come and go."""

import threading
import time
import zipfile

import cv2
import numpy as np
import pytest

from palmlab import api
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.station.bench import bench_sweep, sharpness
from palmlab.station.operator import AtWindow
from palmlab.station.preview import Preview
from palmlab.station.station import Station
from palmlab.storage import atomic
from palmlab.study import commit
from palmlab.study.rig_file import create_study
from palmlab.study.volunteers import enrol
from tests.support import BANDS_NM, SMALL_RIG, calibrated_study, copy_of, ok, palmlab, refused, take

SUPPLY = '[lamp]\ndriver = "scpi"\nport = "simulated"\n'


@pytest.fixture
def study(tmp_path_factory, tmp_path):
    study = copy_of(calibrated_study, tmp_path_factory, tmp_path / "study")
    enrol(study, "Va-7731", "v1")
    return study


def study_with(folder, more):
    (folder / "rig.toml").write_text(SMALL_RIG + more, "utf-8")
    return create_study(folder / "study", folder / "rig.toml")


@pytest.mark.parametrize("name", ["cube.h5", "cube.hdr", "cube.ome.tif"])
def test_a_bench_cube_never_joins_a_study(study, tmp_path, name):
    assert ok("bench", study.folder, tmp_path / name)["simulated"]
    with api.open_cube(tmp_path / name) as cube:
        assert tuple(cube.wavelengths_nm) == BANDS_NM and (cube.info.origin, cube.info.label) == (
            "bench",
            None,
        )
    (tmp_path / "list.csv").write_text(
        f"path,subject,hand,session,sample\n{name},Va-7731,left,1,1\n", "utf-8"
    )
    outcome = palmlab("import", study.folder, tmp_path / "list.csv", "--json")
    assert "on the bench" in outcome.out and not study.registry.cubes()


def test_snapshots_do_not_join_a_study_as_the_bands_of_one_sample(study, tmp_path):
    rows = ["path,subject,hand,session,sample,wavelength_nm"]
    for nm in (700, 760):
        ok("bench", study.folder, tmp_path / f"{nm}.ome.tif", "--bands", nm, "--exposure-ms", 10)
        rows.append(f"{nm}.ome.tif,Va-7731,left,1,1,{nm}")
    (tmp_path / "list.csv").write_text("\n".join(rows), "utf-8")
    outcome = palmlab("import", study.folder, tmp_path / "list.csv", "--json")
    assert "on the bench" in outcome.out and not study.registry.cubes()


def test_the_bench_needs_no_calibration_and_replaces_no_file(tmp_path):
    study = study_with(tmp_path, "")
    (path,) = api.Study(study.folder).bench(tmp_path / "one.h5", bands_nm=[633.5], exposure_s=0.02)
    with api.open_cube(path) as cube:
        assert (cube.wavelengths_nm.tolist(), cube.exposures_s.tolist()) == ([633.5], [0.02])
    for file, options, message in (
        (path, (), "exists already"),
        (study.folder / "cubes" / "a.h5", (), "outside the study"),
        (tmp_path / "a.png", (), "no format"),
        (tmp_path / "a.h5", (), "no calibration"),
        (tmp_path / "a.h5", ("--exposure-ms", 0), "The camera exposes for"),
    ):
        assert message in refused("bench", study.folder, file, *options)
    ok("bench", study.folder, path, "--bands", 700, "--exposure-ms", 5, "--overwrite")
    with api.open_cube(path) as cube:
        assert cube.wavelengths_nm.tolist() == [700]


def test_the_lamp_guard_holds_on_the_bench(tmp_path):
    with Station(study_with(tmp_path, SUPPLY + "limit_s = 5"), real_time=False) as station:
        with pytest.raises(InputError, match="limit under the lamps"):
            bench_sweep(station, AtWindow(), tmp_path / "a.h5", Monitor(), exposure_s=1)
        assert not station.rig.light_path.lamp_on
        bench_sweep(station, AtWindow(), tmp_path / "a.h5", Monitor(), exposure_s=0.01)
        assert station.lamps.status().hand_s > 0
    assert not station.rig.light_path.lamp_on


def test_an_exposure_chosen_on_the_bench_cannot_hide_a_hand_from_the_guard(study):
    with Station(study) as station:
        preview, seen, done = Preview(station), [], threading.Event()
        preview.tracker.see = lambda frame, *_: (seen.append(frame.exposure_s), done.set())
        preview.show(762.0, on_screen=True, exposure_s=0.001)
        assert done.wait(60)
        while not (frame := station.frames.take()):
            time.sleep(0.01)
        preview.show(None)
        assert frame.exposure_s == 0.001 < seen[0] == station.calibration.exposures_s[BANDS_NM.index(760)]


def test_sharpness_falls_with_blur_and_ignores_light_and_noise():
    chance = np.random.default_rng(0)
    bars = np.kron(chance.uniform(0.2, 1, (20, 20)), np.ones((16, 16)))

    def figure(target, blur_px, electrons):
        return sharpness(
            chance.poisson(cv2.GaussianBlur(target, (0, 0), blur_px) * electrons).astype(np.uint16)
        )

    figures = [figure(bars, blur_px, 2000) for blur_px in (0.5, 1, 2, 4, 8, 16)]
    assert figures == sorted(figures, reverse=True)
    assert figure(bars, 2, 50) == pytest.approx(figures[2], rel=0.05)
    assert figure(np.ones_like(bars), 1, 50) < figures[-1]


def test_a_support_bundle_holds_no_palm_and_no_id(study, tmp_path):
    with study.rig_file.open("a", encoding="utf-8") as file:
        file.write(f"# It failed with va7731left, in {study.folder}.\n")
    assert all(check.ok for check in api.Study(study.folder).doctor(bundle=tmp_path / "help.zip"))
    with zipfile.ZipFile(tmp_path / "help.zip") as bundle:
        files = {name: bundle.read(name).decode() for name in bundle.namelist()}
    assert sorted(files) == ["doctor.txt", "rig.toml", "transcript.txt", "versions.txt"]
    assert "[filter]" in files["rig.toml"] and "7731" not in files["rig.toml"] + files["doctor.txt"]
    assert "numpy" in files["versions.txt"] and "ok camera" in files["doctor.txt"]
    assert r"<- b'ver:?\r'" in files["transcript.txt"]
    assert "exists already" in refused("doctor", study.folder, "--bundle", tmp_path / "help.zip")


def test_a_sweep_after_a_replug_works_and_one_without_stores_nothing(study):
    with Station(study, real_time=False) as station:
        take(station, "Va-7731", "left", 1)
        cable = station.rig.simulators.filter_cable
        cable.unplug()
        cable.replug()
        assert take(station, "Va-7731", "left", 1).usable
        cable.unplug()
        with pytest.raises(api.PalmlabError, match="unplugged"):
            take(station, "Va-7731", "left", 1)
    assert [record.complete for record in study.registry.cubes()] == [True, True]


def test_a_spool_that_will_not_be_deleted_leaves_its_cube_stored(study, monkeypatch):
    def held(_):
        raise PermissionError(13, "The file is being used by another process")

    monkeypatch.setattr(commit, "remove", held)
    with Station(study, real_time=False) as station:
        assert take(station, "Va-7731", "left", 1).usable
    assert study.spools()
    monkeypatch.setattr(commit, "remove", atomic.remove)
    Station(study).close()
    assert len(study.registry.cubes()) == 1 and not study.spools()
