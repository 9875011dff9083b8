"""The furrows of a hand: principal lines, the creases of its joints, and wrinkles."""

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab_simulators.hand import canvas
from palmlab_simulators.hand.anatomy import Anatomy

# Each runs from its deep end to where it fades, on the average hand.
_HEART = np.array([(-44, -17), (-29, -19), (-12, -22), (5, -28), (19, -39)])
_HEAD = np.array([(43, -19), (27, -16), (9, -10), (-10, -2), (-28, 9)])
_LIFE = np.array([(43, -16), (26, -10), (11, 4), (3, 26), (6, 51)])
_FATE = np.array([(-2, 50), (-5, 30), (-4, 10), (-1, -8), (3, -28)])
_THUMB_ROOT = np.array([(43, -4), (41, 6), (44, 17), (52, 27)])
_WRIST = np.array([(-31, 56), (-15, 55), (0, 53), (15, 55), (31, 56)])


def creases(anatomy: Anatomy, rng: np.random.Generator) -> Floats:
    image = canvas.blank()
    lines = [
        (_FATE, rng.uniform(0.1, 0.65), 4.0),
        (_THUMB_ROOT, 0.55, 1.0),
        (_WRIST + np.array([0, 7]), 0.4, 0.8),
        (_WRIST, 0.7, 0.8),
        *((line, rng.uniform(0.8, 1), 2.6) for line in (_HEART, _HEAD, _LIFE)),
    ]
    for average_mm, depth, variation_mm in lines:
        # People differ most in where a line ends.
        freedom = np.linspace(0.5, 1.4, len(average_mm))[:, None]
        course_mm = average_mm + variation_mm * (freedom * rng.normal(size=average_mm.shape))
        course_mm[:, 1] += variation_mm * rng.normal()
        _draw_crease(image, canvas.smooth(course_mm * anatomy.proportions), depth, rng)
    _draw_joints(image, anatomy, rng)
    depth_varies = 1 + 0.16 * canvas.mottle(rng, 4)
    return (0.85 * canvas.blur(image, 0.3) + 0.65 * canvas.blur(image, 1.1)) * depth_varies


def knuckles(anatomy: Anatomy, rng: np.random.Generator) -> Floats:
    """The back of a hand folds only over its joints."""
    image, across = canvas.blank(), np.linspace(-0.7, 0.7, 7)
    for digit in anatomy.digits:
        for share, folds in ((-0.16, 3), (0.35, 6), (0.66, 3)):
            for along_mm in share * digit.length_mm + rng.normal(0, 2.5, folds):
                bow_mm = rng.normal(0, 2) * across**2
                canvas.stroke(image, digit.points_mm(along_mm + bow_mm, across * digit.radius_mm), 0.4)
    canvas.stroke(image, canvas.smooth(_WRIST * anatomy.proportions), 0.4)
    return 1.3 * canvas.blur(image, 0.4)


def wrinkles(anatomy: Anatomy, rng: np.random.Generator) -> Floats:
    image = canvas.blank()
    for count, length_mm, depth in ((900, 6, 0.3), (260, 11, 0.5), (70, 17, 0.85)):
        centres_mm: Floats = rng.uniform((-44, -48), (56, 58), (count, 2))
        # Skin folds in rings about the thumb's root, and less often across them.
        from_thumb = centres_mm - (48, 22)
        angles = np.arctan2(from_thumb[:, 1], from_thumb[:, 0]) + rng.normal(0, 0.5, count)
        angles += np.pi / 2 * (rng.random(count) < 0.55)
        canvas.stroke(image, _arcs(centres_mm * anatomy.proportions, angles, length_mm, rng), depth)
    for digit in anatomy.digits:
        count = 40
        centres_mm = digit.points_mm(rng.uniform(0, 0.8 * digit.length_mm, count), rng.uniform(-7, 7, count))
        angles = digit.angle_rad + np.pi / 2 * (rng.random(count) < 0.6) + rng.normal(0, 0.12, count)
        canvas.stroke(image, _arcs(centres_mm, angles, 8, rng), 0.35)
    folds = canvas.blur(image, 0.35) * (1 + 0.25 * canvas.mottle(rng, 5)) * rng.uniform(0.8, 1.2)
    return folds + 0.06 * canvas.mottle(rng, 0.7)


def _draw_crease(image: Array, course_mm: Floats, depth: float, rng: np.random.Generator) -> None:
    """A main strand that tapers, braided with fainter ones, and with twigs that leave it."""
    count = len(course_mm)
    heading = np.gradient(course_mm, axis=0)
    roots = rng.integers(count, size=9)
    angles = np.arctan2(heading[roots, 1], heading[roots, 0]) + rng.normal(0, 0.45, len(roots))
    twigs_mm = _arcs(np.zeros((len(roots), 2)), angles, 7, rng)
    canvas.stroke(image, twigs_mm - twigs_mm[:, :1] + course_mm[roots, None], 0.35 * depth)
    canvas.stroke(image, course_mm + rng.normal(0, 0.55, course_mm.shape), 0.4 * depth)
    main_mm = course_mm + rng.normal(0, 0.13, course_mm.shape)
    for share, strength in ((1.0, 0.4), (0.88, 0.6), (0.76, 0.8), (0.64, 1.0)):
        canvas.stroke(image, main_mm[: round(share * count)], strength * depth)


def _draw_joints(image: Array, anatomy: Anatomy, rng: np.random.Generator) -> None:
    across = np.linspace(-1, 1, 7)
    finger = ((0.02, 0.6), (0.06, 0.4), (0.33, 0.7), (0.365, 0.6), (0.66, 0.65))
    thumb = ((0.47, 0.7), (0.51, 0.45))
    for digit, joints in zip(anatomy.digits, [finger] * 4 + [thumb], strict=True):
        for share, depth in joints:
            bow_mm = rng.normal(0, 0.7) * across**2 + rng.normal(0, 0.15, len(across))
            course_mm = digit.points_mm(share * digit.length_mm + bow_mm, across * digit.radius_mm)
            canvas.stroke(image, course_mm, depth)


def _arcs(centres_mm: Floats, angles: Floats, length_mm: float, rng: np.random.Generator) -> Floats:
    """Slightly bent strokes, as (stroke, point, 2)."""
    count = len(angles)
    along = np.linspace(-0.5, 0.5, 5)
    offsets = (along + 1j * rng.normal(0, 0.25, (count, 1)) * along**2) * np.exp(1j * angles)[:, None]
    offsets *= length_mm * rng.uniform(0.5, 1.5, (count, 1))
    return np.asarray(centres_mm[:, None] + np.stack([offsets.real, offsets.imag], axis=-1))
