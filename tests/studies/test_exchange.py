import csv

import cv2
import numpy as np
import pytest
import tifffile

from palmlab.api import Study
from palmlab.core.cube import ArrayCube
from palmlab.core.errors import Cancelled
from palmlab.core.monitor import Monitor
from palmlab.exchange.importing import find_samples, import_samples
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab.storage.formats.opening import open_cube
from palmlab_simulators.hand.scene import HandScene
from tests.support import ok, palmlab, refused


def hand_image(path, subject, placement):
    image = HandScene(subject, "left", 1, placement).reflectance(600, 0, (300, 300))
    cv2.imencode(".png", np.uint8(255 * image))[1].tofile(path)


@pytest.fixture
def manifest(tmp_path):
    rows = ["path,subject,session,sample,wavelength_nm"]
    for subject in ("007", "é8"):
        for sample in (1, 2):
            hand_image(tmp_path / f"{subject}_L_600_{sample}.png", subject, sample)
            rows.append(f"{subject}_L_600_{sample}.png,{subject},1,{sample},600")
    (tmp_path / "manifest.csv").write_text("\n".join(rows), "utf-8")
    return tmp_path / "manifest.csv"


def test_imported_hands_are_recognised_replayed_and_not_imported_twice(empty, manifest, tmp_path):
    assert [ok("import", empty.folder, manifest)[key] for key in ("imported", "failed")] == [4, []]
    again = ok("import", empty.folder, manifest)
    assert (again["imported"], again["already_there"], len(list(empty.cubes_folder.iterdir()))) == (0, 4, 4)
    assert [(c["subject"], c["hand"]) for c in ok("list", empty.folder)["cubes"][1:3]] == [
        ("007", None),
        ("é8", None),
    ]
    assert empty.registry.volunteer("007").consent_version == "consented elsewhere"

    hand_image(tmp_path / "probe.png", "é8", 9)
    found = ok("identify", empty.folder, tmp_path / "probe.png")
    assert (found["subject"], found["hand"], found["liveness"]) == ("é8", None, "not_checked")
    assert ok("verify", empty.folder, "007", tmp_path / "probe.png")["decision"] == "no_match"

    (copy,) = ok("capture", empty.folder, "007", "--session", 2, "--replay", tmp_path / "é8_L_600_1.png")[
        "cubes"
    ]
    assert ok("identify", empty.folder, copy["path"])["subject"] == "é8"
    assert ok("withdraw", empty.folder, "é8", "--yes")["erased"] == 3


def test_unreadable_files_are_listed_and_the_rest_imported(empty, manifest, tmp_path):
    cv2.imwrite(str(tmp_path / "blank.png"), np.zeros((300, 300), np.uint8))
    (tmp_path / "torn.png").write_bytes((tmp_path / "007_L_600_1.png").read_bytes()[:900])
    tifffile.imwrite(tmp_path / "nan.tif", np.full((64, 64), np.nan, np.float32))
    names = ["blank.png", "torn.png", "absent.png", "nan.tif"]
    with manifest.open("a", encoding="utf-8") as file:
        file.writelines(f"\n{name},007,2,{sample},600" for sample, name in enumerate(names, 1))
    outcome = palmlab("import", empty.folder, manifest, "--json")
    assert (outcome.status, outcome.json["imported"], outcome.json["without_roi"]) == (1, 5, 1)
    assert [failure["path"] for failure in outcome.json["failed"]] == [
        str(tmp_path / name) for name in names[1:]
    ]
    assert ok("check", empty.folder)["checked"] == 5


def test_a_label_is_never_given_to_a_second_image(empty, manifest, tmp_path):
    ok("import", empty.folder, manifest)
    hand_image(tmp_path / "007_L_600_1.png", "somebody else", 1)
    assert "another cube with this label" in refused("import", empty.folder, manifest)
    assert len(empty.registry.cubes()) == 4


def test_a_forgotten_roi_flag_is_not_passed_over(empty, manifest):
    ok("import", empty.folder, manifest)
    assert "imported before as a whole hand" in refused("import", empty.folder, manifest, "--roi")


def test_every_bad_file_of_a_sample_is_listed(empty, manifest, tmp_path):
    (tmp_path / "empty.png").touch()
    with manifest.open("a", encoding="utf-8") as file:
        file.write("\nabsent.png,007,1,1,700\nempty.png,007,1,1,800")
    for options, names in [(["--dry-run"], ["absent.png"]), ([], ["absent.png", "empty.png"])]:
        failed = palmlab("import", empty.folder, manifest, "--json", *options).json["failed"]
        assert [failure["path"] for failure in failed] == [str(tmp_path / name) for name in names]


def test_a_replay_is_erased_with_a_source_that_was_imported_later(empty, manifest, tmp_path):
    ok("enrol", empty.folder, "X", "--consent", "v1")
    ok("capture", empty.folder, "X", "--session", 1, "--replay", tmp_path / "007_L_600_1.png")
    ok("import", empty.folder, manifest)
    assert ok("withdraw", empty.folder, "007", "--yes")["erased"] == 3


def test_a_folder_with_a_pattern_and_a_dry_run(empty, manifest, tmp_path):
    arguments = (
        "import",
        empty.folder,
        tmp_path,
        "--pattern",
        "{subject}_{hand}_{wavelength_nm}_{sample}.png",
    )
    assert [s["hand"] for s in ok(*arguments, "--dry-run")["samples"]] == ["left"] * 4
    assert not empty.registry.cubes()
    assert ok(*arguments)["imported"] == 4
    assert "--pattern" in refused("import", empty.folder, tmp_path)


def test_an_import_lists_the_images_that_its_pattern_missed(empty, manifest):
    stray = manifest.with_name("stray.png")
    stray.write_bytes(manifest.with_name("007_L_600_1.png").read_bytes())
    pattern = "{subject}_{hand}_{wavelength_nm}_{sample}.png"
    result = Study(empty.folder).import_(manifest.parent, roi=True, pattern=pattern)
    assert (result.imported, result.unmatched) == (4, (stray,))
    assert (
        str(stray) in ok("import", empty.folder, manifest.parent, "--roi", "--pattern", pattern)["unmatched"]
    )


def test_a_cancelled_import_keeps_what_it_finished_and_resumes(empty, manifest):
    samples = find_samples(manifest, None)
    monitor = Monitor(lambda stage, done, total: done == 1 and monitor.cancel.set())
    with pytest.raises(Cancelled):
        import_samples(empty, samples, monitor)
    assert len(empty.registry.cubes()) == len(list(empty.cubes_folder.iterdir())) == 2
    assert import_samples(empty, samples, Monitor()).imported == 2


@pytest.mark.parametrize("name", ["copy.hdr", "copy.ome.tif", "copy.h5"])
def test_convert_keeps_counts_wavelengths_and_the_simulated_mark(study, tmp_path, name):
    source = study.cube_path(study.registry.cubes()[0].cube_id)
    ok("convert", source, tmp_path / name)
    assert "exists already" in refused("convert", source, tmp_path / name)
    with CubeFile(source) as original, open_cube(tmp_path / name) as copy:
        np.testing.assert_array_equal(copy.array(), original.array())
        np.testing.assert_array_equal(copy.wavelengths_nm, original.wavelengths_nm)
        assert copy.info.simulated


def test_exports_of_reflectance_and_rois(study, tmp_path):
    first, second = (study.cube_path(record.cube_id) for record in study.registry.cubes()[:2])
    (tmp_path / "taken.img").touch()
    assert "taken.img exists already" in refused("convert", first, tmp_path / "taken.hdr")
    assert "own folder" in refused("convert", first, second, "--overwrite")
    ok("convert", first, tmp_path / "reflectance.hdr", "--reflectance")
    ok("convert", first, tmp_path / "roi.ome.tif", "--roi", "--reflectance")
    ok("convert", first, tmp_path / "raw-roi.hdr", "--roi")
    with CubeFile(first) as cube, open_cube(tmp_path / "reflectance.hdr") as reflectance:
        assert np.median(np.abs(reflectance.band(1) - cube.corrected(1))) < 0.01
    with open_cube(tmp_path / "raw-roi.hdr") as raw:
        assert (raw.shape, raw.info.values, raw.band(1).mean() > 100) == ((6, 128, 128), "counts", True)
    assert ok("identify", study.folder, tmp_path / "roi.ome.tif")["liveness"] == "live"

    exported = ok("export", study.folder, tmp_path / "rois", "--bands", "700,960")
    rois = np.load(exported["path"])
    labels = list(csv.DictReader((tmp_path / "rois" / "labels.csv").read_text("utf-8-sig").splitlines()))
    assert (rois.shape, labels[7]["subject"], labels[7]["simulated"]) == ((8, 2, 128, 128), "Vb-5519", "yes")
    np.testing.assert_allclose(rois[0], tifffile.imread(tmp_path / "roi.ome.tif")[[1, 4]], atol=1e-4)


def test_replay_scales_values_that_no_camera_could_give(empty, tmp_path):
    values = np.linspace(0, 0.5, 2 * 40 * 50, dtype=np.float32).reshape(2, 40, 50)
    write_cube(tmp_path / "floats.h5", ArrayCube(values, np.array([500.5, 1500.0])))
    ok("enrol", empty.folder, "X", "--consent", "v1")
    (copy,) = ok("capture", empty.folder, "X", "--session", 1, "--replay", tmp_path / "floats.h5")["cubes"]
    with open_cube(empty.cube_path(empty.record(copy["path"]).cube_id)) as cube:
        np.testing.assert_allclose(cube.array() * (0.5 / 65535), values, atol=1e-5)
        assert "replay scaling" in cube.info.devices
