"""One less the correlation of two ROIs, at a quarter of their size."""

import numpy as np


class Correlation:
    name = "correlation"

    def fit(self, gallery_rois):
        return self

    def encode(self, rois):
        small = rois.reshape(len(rois), 32, 4, 32, 4).mean(axis=(2, 4)).reshape(len(rois), -1)
        small -= small.mean(axis=1, keepdims=True)
        return small / np.maximum(np.linalg.norm(small, axis=1, keepdims=True), 1e-12)

    def distances(self, probe_templates, gallery_templates):
        return np.maximum(1 - probe_templates @ gallery_templates.T, 0).astype(np.float32)
