"""Seeded stand-ins for palms: noise with the spectrum of skin, seen in a slightly new pose each time."""

import cv2
import numpy as np

from palmlab.recognition.protocol import Samples


def texture(palm):
    noise = np.random.default_rng(palm).standard_normal((3, 192, 192), np.float32)
    layers = [
        sigma * cv2.GaussianBlur(layer, (0, 0), sigma) for layer, sigma in zip(noise, (1, 2, 5), strict=True)
    ]
    return 0.5 + 0.05 * sum(layers)


def view(palm, sample=0, turn_deg=0.0, scale=1.0, shift_px=(0, 0), noise=0.002):
    warp = cv2.getRotationMatrix2D((95.5, 95.5), turn_deg, scale)
    warp[:, 2] += np.array(shift_px) - 32
    grain = np.random.default_rng([palm, sample]).standard_normal((128, 128), np.float32)
    return cv2.warpAffine(texture(palm), warp, (128, 128), flags=cv2.INTER_CUBIC) + np.float32(noise) * grain


def placed(palm, sample):
    turn, zoom, *shift = np.random.default_rng([sample, palm, 1]).uniform(-1, 1, 4)
    return view(palm, sample, 2 * turn, 1.02**zoom, 4 * np.array(shift))


def labelled(rows):
    """Samples from (palm, session, sample) rows. Palms 0 and 1 are one person's, and so on."""
    palm, session, sample = np.array(list(rows), int).reshape(-1, 3).T
    return Samples(palm, palm // 2, session, sample)


def grid(palms, sessions=(1, 2), samples=4):
    return labelled((p, s, n) for p in range(palms) for s in sessions for n in range(1, samples + 1))
