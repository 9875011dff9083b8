"""Makes palmlab/recognition/skin_model.csv, the shapes that skin's spectrum may have.

python -m benchmarks.skin_model FOLDER with skin_reflectance.csv
"""

import sys
from pathlib import Path

import numpy as np

from palmlab.recognition.skin_model import TABLE_FILE
from tests.scene.measured import read_spectra
from tests.scene.skin_fitting import fitted_model

HEADER = """nm, then the mean and the principal components (1 SD) of log(reflectance - surface).
From 50 measured forearms (NIST: Cooksey, Allen and Tsai 2017, doi:10.6028/jres.122.026), and 25 modelled
palms with more and less blood and water. Made by benchmarks/skin_model.py."""

if __name__ == "__main__":
    model = fitted_model(read_spectra(Path(sys.argv[1], "skin_reflectance.csv")))
    table = np.column_stack([model.wavelengths_nm, model.curves.T])
    np.savetxt(TABLE_FILE, table, ["%d", *["%.4f"] * len(model.curves)], ",", header=HEADER)
