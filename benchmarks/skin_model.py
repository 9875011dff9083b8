"""Makes palmlab/recognition/skin_model.csv, the shapes that skin's spectrum may have.

python -m benchmarks.skin_model FOLDER with skin_reflectance.csv
"""

import sys
from pathlib import Path

import numpy as np

from palmlab.recognition.skin_model import TABLE_FILE
from tests.scene.measured import NM, read_spectra
from tests.scene.skin_fitting import fitted_model, fitted_prior

HEADER = """nm; the mean and 7 principal components (1 SD) of log(reflectance - surface); the mean and 5
of log reflectance. From 50 measured forearms (NIST: Cooksey, Allen and Tsai 2017, doi:10.6028/jres.122.026),
and for the first set 25 modelled palms with more and less blood and water.
Made by benchmarks/skin_model.py."""

if __name__ == "__main__":
    measured = read_spectra(Path(sys.argv[1], "skin_reflectance.csv"))
    curves = np.vstack([fitted_model(measured).curves, fitted_prior(measured).curves])
    np.savetxt(
        TABLE_FILE, np.column_stack([NM, curves.T]), ["%d", *["%.4f"] * len(curves)], ",", header=HEADER
    )
