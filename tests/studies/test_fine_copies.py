import numpy as np
import pytest

from palmlab.api import Study
from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.storage.cube_file import write_cube
from tests.scene.copies import LIVE_NM, covered, palm, shapes

PRINT = np.array([0.36, 0.6, 0.59, 0.58, 0.58])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fine") / "study"
    return Study.simulate(folder, palms=2, samples=1, roi=True, bands_nm=list(LIVE_NM))


def identified(study, rois, path):
    write_cube(path, ArrayCube(rois, LIVE_NM, CubeInfo(cropped=True, values="reflectance", simulated=True)))
    return study.identify(path)


@pytest.mark.parametrize(("share", "contrast"), [(0.5, 1), (0.5, 4), (0.4, 4)])
def test_a_mesh_that_the_lens_blends_with_the_skin_is_not_named(study, tmp_path, share, contrast):
    subject = study.cubes()[0].subject
    victim = palm(subject, LIVE_NM)
    mesh = shapes(victim, np.random.default_rng(0))["strips of 2 px"]
    copy = covered(palm("wearer", LIVE_NM), victim, PRINT, mesh, share, contrast=contrast, blur_px=1.2)
    answer = identified(study, copy, tmp_path / "copy.h5")
    assert (answer.decision, answer.subject) == ("unusable", None)
    assert "of the water of the enrolled palm" in answer.reason
    assert identified(study, victim, tmp_path / "own.h5").subject == subject
