import numpy as np
import pytest

from palmlab.api import PalmlabError, Study


def test_arrays_and_plain_numbers_serve_as_arguments(tmp_path):
    study = Study.simulate(tmp_path / "study", 2, 2, roi=True, bands_nm=np.array([960, 700, 700]))
    assert study.cubes()[0].wavelengths_nm == (700, 960)
    assert [best.cu for best in study.bands(1, cu=0.9).study.best] == [0.9]
    assert study.enrol(7, 1).subject == "7"


@pytest.mark.parametrize("arguments", [{"session": 1.5}, {"session": "2"}, {"session": 1, "bands_nm": []}])
def test_a_capture_that_cannot_be_labelled_takes_nothing(study, arguments):
    with pytest.raises(PalmlabError):
        Study(study.folder).capture("Va-7731", "left", **arguments)
    assert (study.spools(), len(study.registry.cubes())) == ([], 8)


def test_a_refused_simulation_leaves_no_study(tmp_path):
    with pytest.raises(PalmlabError, match="420-1100 nm"):
        Study.simulate(tmp_path / "study", 2, 2, bands_nm=[300])
    assert not (tmp_path / "study").exists()
