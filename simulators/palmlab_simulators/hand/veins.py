"""The veins under a palm: trunks that run from the wrist towards the fingers, and a mesh between them."""

import numpy as np

from palmlab.core.arrays import Floats
from palmlab_simulators.hand import canvas
from palmlab_simulators.hand.anatomy import Anatomy


def deep_veins(anatomy: Anatomy, rng: np.random.Generator) -> Floats:
    image = canvas.blank()
    for digit in anatomy.digits:
        wrist_mm = np.array([0.5 * digit.base_mm[0] + rng.normal(0, 5), 60])
        palm_mm = np.linspace(wrist_mm, digit.base_mm, 6) + rng.normal(0, 5.5, (6, 2))
        forearm_mm = np.array([[wrist_mm[0], 110]])
        finger_mm = digit.points_mm(np.array([0.2, 0.5, 0.8]) * digit.length_mm, rng.normal(0, 3, 3))
        course_mm = canvas.smooth(np.concatenate([forearm_mm, palm_mm, finger_mm]))
        canvas.stroke(image, course_mm, rng.uniform(0.55, 1), 4)
    for course_mm in _wander(anatomy, rng, count=9, step_mm=9):
        canvas.stroke(image, course_mm, rng.uniform(0.5, 0.9), 3)
    return canvas.blur(image, 1.2) * (1.3 + 0.325 * canvas.mottle(rng, 12))


def shallow_veins(anatomy: Anatomy, rng: np.random.Generator) -> Floats:
    image = canvas.blank()
    for course_mm in _wander(anatomy, rng, count=26, step_mm=5.5):
        canvas.stroke(image, course_mm, rng.uniform(0.4, 1), 2)
    return canvas.blur(image, 0.7) * (1 + 0.3 * canvas.mottle(rng, 8))


def _wander(anatomy: Anatomy, rng: np.random.Generator, count: int, step_mm: float) -> list[Floats]:
    headings = rng.uniform(0, 2 * np.pi, (count, 1)) + rng.normal(0, 0.55, (count, 7)).cumsum(axis=1)
    paths_mm = step_mm * np.stack([np.cos(headings), np.sin(headings)], axis=-1).cumsum(axis=1)
    paths_mm += rng.uniform((-42, -50), (50, 60), (count, 1, 2)) * anatomy.proportions - paths_mm[:, 3:4]
    return [canvas.smooth(path_mm) for path_mm in paths_mm]
