"""A placed hand as it appears in a view: the one model behind whole frames and ROI cubes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from palmlab.core.arrays import Floats
from palmlab_simulators.hand import canvas
from palmlab_simulators.hand.anatomy import Anatomy, Digit
from palmlab_simulators.hand.optics import Appearance, Layer
from palmlab_simulators.hand.palm import Palm
from palmlab_simulators.hand.placement import Posture

_PAD_REFLECTANCE = 0.02
_COARSENESS = 2  # Shape and light are smooth, so they are worked out on a coarser grid.
_EDGE_RADIUS_MM = 9.0
_WEB_ROUNDING_MM = 4.0
_TIP_TAPER = 0.22
_CLOSED_ANGLES_RAD = np.radians([3.0, 1.0, -1.0, -3.0])
_PAD_MM = (-88.0, -76.0)
_PEG_RADIUS_MM = 4.0
_SWELLING_MM = 2.6  # Enough to close a gap of the usual width.
_RING_THICKNESS_MM = 1.8


@dataclass(frozen=True, eq=False)
class View:
    """A rectangle on the hand. The columns of `sides_mm` run along its width and down its height."""

    centre_mm: Floats
    sides_mm: Floats
    shape: tuple[int, int]

    def points_mm(self) -> Floats:
        """Pixel centres as (2, row, column)."""
        down, across = (((np.arange(side) + 0.5) / side - 0.5).astype(np.float32) for side in self.shape)
        sides = self.sides_mm.astype(np.float32)[..., None, None]
        start = self.centre_mm.astype(np.float32)[:, None, None]
        return np.asarray((start + sides[:, 0] * across) + sides[:, 1] * down[:, None])

    def gradient(self, image: Floats) -> Floats:
        """Slopes per mm along the hand's x and y."""
        per_px = np.gradient(image)[::-1]
        px_per_mm = np.linalg.inv(self.sides_mm / self.shape[::-1]).astype(np.float32)
        slopes: Floats = np.einsum("pm,prc->mrc", px_per_mm, per_px)
        return slopes


@dataclass(frozen=True)
class Ring:
    finger: int  # From the little finger, which is 0.
    along_mm: float  # From the finger's base.
    width_mm: float
    reflectance: float
    golden: bool

    def colour(self, wavelength_nm: float) -> float:
        """Gold reflects about 0.4 as much below 500 nm as in the red."""
        return float(np.interp(wavelength_nm, (480, 600), (0.4, 1))) if self.golden else 1.0


@dataclass(frozen=True, eq=False)
class Surface:
    layers: Floats  # (layer, row, column)
    shading: Floats  # Zero off the skin.
    props: Floats  # Reflectance of what lies over the hand.
    clear: Floats  # The share of each pixel through which the panel shows.

    def reflectance(self, looks: Appearance) -> Floats:
        """Of the skin alone, as (band, row, column)."""
        # Not a matrix product: BLAS's threads spin for longer than this takes.
        images: Floats = np.einsum("bl,lrc->brc", looks.weights.astype(np.float32), self.layers)
        images += np.log(looks.spectrum).astype(np.float32)[:, None, None]
        np.exp(images, out=images)
        images *= self.shading
        return images


def render(
    palm: Palm,
    placement: Posture,
    view: View,
    *,
    fingers_closed: bool = False,
    fingers_touching: bool = False,
    pads: bool = False,
    rings: Sequence[Ring] = (),
) -> Surface:
    coarse = replace(view, shape=(view.shape[0] // _COARSENESS, view.shape[1] // _COARSENESS))
    points_mm = coarse.points_mm()
    stretch_mm = np.stack([waves.at(points_mm) for waves in placement.stretch_mm])
    points_mm += stretch_mm
    outside_palm_mm, height_mm = canvas.sample(palm.form_mm, points_mm)
    digits = _posed_digits(palm.anatomy, placement, fingers_closed)
    outside_digits_mm, to_rest_mm = _nearest_digit(palm.anatomy, digits, points_mm, fingers_touching)
    outside_mm = _rounded_union(outside_palm_mm, outside_digits_mm)
    shading = _shading(coarse, outside_mm, height_mm, placement, fingers_touching)
    shading *= np.exp(placement.light.at(points_mm))

    def fine(image: Floats) -> Floats:
        return np.asarray(cv2.resize(image, view.shape[::-1]), np.float32)

    at_rest_mm = view.points_mm() + np.stack([fine(part) for part in stretch_mm + to_rest_mm])
    layers = canvas.sample(palm.layers, at_rest_mm)
    layers *= placement.prominence.astype(np.float32)[:, None, None]
    layers[Layer.BLOOD] += fine(placement.blanching.at(points_mm))
    layers[Layer.WATER] += fine(placement.dampness.at(points_mm))

    def covered(distance_mm: Floats) -> Floats:
        return np.clip(0.5 - fine(distance_mm) / (1.3 * canvas.MM_PER_PX), 0, 1)

    skin = covered(outside_mm)
    props, clear = np.zeros_like(skin), 1 - skin
    things = [_ring(ring, digits[ring.finger], points_mm) for ring in rings]
    if pads:
        things.append((_outside_pads_mm(digits, points_mm), np.full_like(outside_mm, _PAD_REFLECTANCE)))
    for outside_thing_mm, reflectance in things:
        hidden = covered(outside_thing_mm)
        props += hidden * (fine(reflectance) - props)
        skin *= 1 - hidden
        clear *= 1 - hidden
    return Surface(layers, skin * fine(shading), props, clear)


def _posed_digits(anatomy: Anatomy, placement: Posture, fingers_closed: bool) -> list[Digit]:
    digits = [
        replace(digit, angle_rad=digit.angle_rad + spread_rad)
        for digit, spread_rad in zip(anatomy.digits, placement.spread_rad, strict=True)
    ]
    if fingers_closed:
        for index, angle_rad in enumerate(_CLOSED_ANGLES_RAD):
            digit = digits[index]
            digits[index] = replace(digit, base_mm=digit.base_mm * (0.82, 1), angle_rad=angle_rad)
    return digits


def _nearest_digit(
    anatomy: Anatomy, digits: list[Digit], points_mm: Floats, touching: bool
) -> tuple[Floats, Floats]:
    """Distance outside the digits, and the step to where each point's skin lies when they are at rest."""
    least_mm = np.full(points_mm.shape[1:], np.inf, np.float32)
    to_rest_mm = np.zeros_like(points_mm)
    for posed, resting in zip(digits, anatomy.digits, strict=True):
        along, across = _on_digit_mm(posed, points_mm)
        tip_mm = float(posed.length_mm - (1 - _TIP_TAPER) * posed.radius_mm)
        on_axis = np.clip(along, -4, tip_mm)
        share = on_axis / tip_mm
        radius_mm = float(posed.radius_mm) * (1 - _TIP_TAPER * share**2 + 0.02 * np.cos(15.5 * share))
        if touching and posed is not digits[-1]:
            radius_mm += _SWELLING_MM * np.exp(-(((on_axis - 9) / 9) ** 2))
        outside_mm = np.sqrt(across**2 + (along - on_axis) ** 2) - radius_mm
        step_mm = (
            _planes(resting.base_mm - posed.base_mm)
            + _planes(resting.along - posed.along) * along
            + _planes(resting.across - posed.across) * across
        )
        np.copyto(to_rest_mm, step_mm * np.clip(along / 12, 0, 1), where=outside_mm < least_mm)
        np.minimum(least_mm, outside_mm, out=least_mm)
    return least_mm, to_rest_mm


def _on_digit_mm(digit: Digit, points_mm: Floats) -> tuple[Floats, Floats]:
    """How far each point lies along the digit, and across it."""
    x, y = points_mm - _planes(digit.base_mm)
    along, across = (x * float(axis[0]) + y * float(axis[1]) for axis in (digit.along, digit.across))
    return along, across


def _ring(ring: Ring, digit: Digit, points_mm: Floats) -> tuple[Floats, Floats]:
    """Distance outside it, and its reflectance: metal glints where it faces the lamps."""
    along, across = _on_digit_mm(digit, points_mm)
    radius_mm = float(digit.radius_mm) + _RING_THICKNESS_MM
    outside_mm = np.maximum(np.abs(along - ring.along_mm) - ring.width_mm / 2, np.abs(across) - radius_mm)
    return outside_mm, ring.reflectance * (0.6 + 0.4 * np.exp(-((2 * across / radius_mm) ** 2)))


def _planes(vector: Floats) -> Floats:
    return vector.astype(np.float32)[:, None, None]


def _rounded_union(first_mm: Floats, second_mm: Floats) -> Floats:
    overlap = np.maximum(_WEB_ROUNDING_MM - np.abs(first_mm - second_mm), 0)
    union: Floats = np.minimum(first_mm, second_mm) - overlap**2 / (4 * _WEB_ROUNDING_MM)
    return union


def _shading(view: View, outside_mm: Floats, height_mm: Floats, placement: Posture, touching: bool) -> Floats:
    """Broad lamps about the camera: skin darkens as it turns away, and a little more on one side."""
    turned_away = np.clip(1 + outside_mm / _EDGE_RADIUS_MM, 0, 1)
    outwards = view.gradient(outside_mm)
    normal = turned_away * outwards - placement.cupping * view.gradient(height_mm)
    # Where two fingers meet their slopes cancel, though both are turned away.
    in_groove = turned_away**2 * np.maximum(1 - (outwards**2).sum(axis=0), 0) if touching else 0
    facing = np.sqrt(np.maximum(1 - (normal**2).sum(axis=0) - in_groove, 0.06))
    slant = (_planes(placement.lamp_slant) * normal).sum(axis=0)
    shading: Floats = placement.brightness * (0.4 + 0.6 * facing) * (1 + slant)
    return shading


def _outside_pads_mm(digits: list[Digit], points_mm: Floats) -> Floats:
    """A dark bar across the fingers, and a peg in each of the outer finger gaps."""
    outside_mm: Floats = np.maximum(_PAD_MM[0] - points_mm[1], points_mm[1] - _PAD_MM[1])
    for pair in (digits[:2], digits[2:4]):
        peg_mm = np.mean([digit.points_mm(18, 0)[0] for digit in pair], axis=0)
        outside_mm = np.minimum(outside_mm, np.hypot(*(points_mm - _planes(peg_mm))) - _PEG_RADIUS_MM)
    return outside_mm
