"""Small made-up studies in which chosen bands carry the palms' identity."""

import numpy as np

from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.study import study_bands
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.protocol import Samples


def planted(strengths, palms=40, side=8, seed=0):
    """(sample, band, row, column) ROIs of unit noise, plus each palm's pattern at each band's strength."""
    rng = np.random.default_rng(seed)
    palm, session, sample = np.indices((palms, 2, 4)).reshape(3, -1)
    patterns = rng.normal(size=(palms, len(strengths), side, side)) * np.reshape(strengths, (-1, 1, 1))
    rois = patterns[palm] + rng.normal(size=(len(palm), *patterns.shape[1:])) + 10
    return rois.astype(np.float32), Samples(palm, palm // 2, session + 1, sample + 1)


def run(rois, samples, scratch, matcher="2dpca", **options):
    options.setdefault("monitor", Monitor())
    wavelengths_nm = options.pop("wavelengths_nm", 600 + 50 * np.arange(rois.shape[1]))
    return study_bands(
        lambda band: rois[:, band],
        wavelengths_nm,
        samples,
        cube_rois=rois.__getitem__,
        scratch=scratch,
        matcher=make_matcher(matcher),
        **options,
    )
