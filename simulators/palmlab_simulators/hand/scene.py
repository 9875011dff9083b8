"""A volunteer's hand under the camera, fingers up, on a panel with pads."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.labels import Hand, subject_key
from palmlab.core.plan import PAPER_FRAME_SHAPE
from palmlab_simulators.hand.anatomy import Anatomy
from palmlab_simulators.hand.chance import generator
from palmlab_simulators.hand.fakes import Material, appearance, wearing
from palmlab_simulators.hand.lens import defocus_mm, magnification
from palmlab_simulators.hand.palm import back_of, palm_of
from palmlab_simulators.hand.panel import FIELD_MM, USUAL_PANEL, Panel
from palmlab_simulators.hand.placement import Posture
from palmlab_simulators.hand.surface import Ring, Surface, View, render
from palmlab_simulators.scene import Scene

__all__ = ["HandScene", "Material", "Panel", "Spoil", "empty_panel"]

_FIELD_CENTRE_MM = np.array([10.0, -30.0])
_MM_PER_PX = FIELD_MM / min(PAPER_FRAME_SHAPE)
_RENDER_PX = 501  # The maps hold no finer detail than this.
_MOVE_TAKES_S = 0.05
# Slow drift, breathing and tremor: Hz, and amplitudes in pixels of a full-size frame and in degrees.
_SWAY_HZ = np.array([0.02, 0.25, 9.0])
_SWAY_PX = np.array([0.45, 0.08, 0.04])
_SWAY_DEG = np.array([0.2, 0.02, 0.005])


@dataclass(frozen=True)
class Spoil:
    """What can go wrong with a capture. Sizes are in pixels of a full-size frame, whatever the frame."""

    move_px: float = 0.0  # A jerk, in a direction that the placement decides.
    move_at_s: float = 0.0
    blur_px: float = 0.0  # Sigma.
    brightness: float = 1.0
    fingers_closed: bool = False
    offset_px: float = 0.0  # To the right; the palm starts to leave the frame near 350.
    absent: bool = False
    pads: bool = False  # No fault: a bar across the fingers and pegs between them, as some rigs have.
    turn_deg: float = 0.0  # Clockwise, in the jerk at `move_at_s`.
    rings: bool = False  # No fault either.
    fingers_touching: bool = False  # At their bases, so that the gaps seem to end early.
    back: bool = False  # The hand lies palm down.


class HandScene:
    """The same hand for the same subject, in a new pose for each `placement`."""

    def __init__(
        self,
        subject: str,
        hand: Hand,
        session: int,
        placement: int,
        *,
        material: Material = "skin",
        spoil: Spoil = Spoil(),
        panel: Panel = USUAL_PANEL,
    ) -> None:
        self._person, self._hand, self._material, self._spoil = subject_key(subject), hand, material, spoil
        self._placement = Posture.of(self._person, hand, session, placement)
        self._panel = panel
        rng = generator(self._person, hand, session, placement, "motion")
        self._sway_phases = rng.uniform(0, 2 * np.pi, (2, len(_SWAY_HZ)))
        heading = rng.uniform(0, 2 * np.pi)
        self._move_px = spoil.move_px * np.array([np.cos(heading), np.sin(heading)])
        self._turn_phases = rng.uniform(0, 2 * np.pi, len(_SWAY_HZ))
        self._rings = _rings_of(self._person, hand) if spoil.rings else []
        self._surfaces: dict[tuple[int, int], Surface] = {}

    def reflectance(self, wavelength_nm: float, time_s: float, shape: tuple[int, int]) -> Floats:
        drawn = _drawn_shape(shape)
        image = self._panel.image(wavelength_nm, drawn)
        motion: Floats = np.eye(3)
        if not self._spoil.absent:
            # The panel is moved under a still hand and both are moved back, so skin is resampled only once.
            motion = self._motion(time_s)
            to_drawn = _to_pixels(drawn, shape)
            image = _warp(image, to_drawn @ motion @ np.linalg.inv(to_drawn), drawn)
            self._draw_hand(image, wavelength_nm)
        image *= self._spoil.brightness
        if blur_mm := math.hypot(self._spoil.blur_px * _MM_PER_PX, defocus_mm(wavelength_nm)):
            cv2.GaussianBlur(image, (0, 0), blur_mm * min(drawn) / FIELD_MM, image)
        to_frame = _to_pixels(shape, shape) @ _lens(wavelength_nm) @ motion
        return _warp(image, _to_pixels(drawn, shape) @ np.linalg.inv(to_frame), shape)

    def shift_px(self, time_s: float) -> Floats:
        """How far the hand has gone since it was put down: right and down, in a full-size frame."""
        shift: Floats = _sway(time_s, self._sway_phases) @ _SWAY_PX + self._jerk(time_s) * self._move_px
        return shift

    def turn_deg(self, time_s: float) -> float:
        """How far it has turned clockwise, about the frame's centre."""
        return float(_sway(time_s, self._turn_phases) @ _SWAY_DEG + self._jerk(time_s) * self._spoil.turn_deg)

    def gaps_px(self, wavelength_nm: float, time_s: float, shape: tuple[int, int]) -> Floats:
        """Where the two outer finger gaps truly end in that frame, as (x, y) rows from left to right."""
        at_rest_mm = Anatomy.of(self._person, self._hand).gaps_mm
        gaps_mm = at_rest_mm - np.stack([waves.at(at_rest_mm.T) for waves in self._placement.stretch_mm], 1)
        centre_mm, to_hand = self._pose()
        in_view_mm = np.vstack([np.linalg.solve(to_hand, (gaps_mm - centre_mm).T), [1, 1]])
        gaps = (_to_pixels(shape, shape) @ _lens(wavelength_nm) @ self._motion(time_s) @ in_view_mm)[:2].T
        return np.asarray(gaps[np.argsort(gaps[:, 0])])

    def _jerk(self, time_s: float) -> float:
        return min(max((time_s - self._spoil.move_at_s) / _MOVE_TAKES_S, 0), 1)

    def _motion(self, time_s: float) -> Floats:
        """A 3x3 map of millimetres from the frame's centre."""
        turn_rad, (x_mm, y_mm) = math.radians(self.turn_deg(time_s)), self.shift_px(time_s) * _MM_PER_PX
        cos, sin = math.cos(turn_rad), math.sin(turn_rad)
        return np.array([[cos, -sin, x_mm], [sin, cos, y_mm], [0, 0, 1]])

    def _draw_hand(self, image: Floats, wavelength_nm: float) -> None:
        shape = image.shape[0], image.shape[1]
        if shape not in self._surfaces:
            self._surfaces[shape] = self._render(shape)
        surface = self._surfaces[shape]
        looks = appearance(self._material, self._placement.tissue, np.array([float(wavelength_nm)]))
        image *= surface.clear
        image += surface.reflectance(looks)[0]
        if self._rings or self._spoil.pads:
            image += surface.props * (self._rings[0].colour(wavelength_nm) if self._rings else 1)

    def _pose(self) -> tuple[Floats, Floats]:
        """The point of the hand at the frame's centre, and the map from the frame's axes to its own."""
        placement, spoil = self._placement, self._spoil
        cos, sin = np.cos(placement.turn_rad), np.sin(placement.turn_rad)
        mirror = np.diag([1 if (self._hand == "right") != spoil.back else -1, 1])
        to_hand = np.array([[cos, -sin], [sin, cos]]) @ mirror / placement.scale
        return _FIELD_CENTRE_MM + placement.shift_mm - to_hand[:, 0] * spoil.offset_px * _MM_PER_PX, to_hand

    def _render(self, shape: tuple[int, int]) -> Surface:
        spoil, (centre_mm, to_hand) = self._spoil, self._pose()
        aspect = np.divide(shape, min(shape))
        rows, columns = (round(side) for side in aspect * _RENDER_PX)
        palm = (back_of if spoil.back else palm_of)(self._person, self._hand)
        view = View(centre_mm, to_hand * aspect[::-1] * FIELD_MM, (rows, columns))
        surface = render(
            palm,
            self._placement,
            view,
            fingers_closed=spoil.fingers_closed,
            fingers_touching=spoil.fingers_touching,
            pads=spoil.pads,
            rings=self._rings,
        )
        surface = wearing(self._material, surface, palm, view)
        if min(shape) >= _RENDER_PX:
            return surface

        def shrink(image: Floats) -> Floats:
            return np.asarray(cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA), np.float32)

        layers = np.stack([shrink(layer) for layer in surface.layers])
        return Surface(layers, shrink(surface.shading), shrink(surface.props), shrink(surface.clear))


def empty_panel(panel: Panel = USUAL_PANEL) -> Scene:
    """Return the ground and pads that every hand lies on, with no hand."""
    return HandScene("nobody", "left", 1, 0, spoil=Spoil(absent=True), panel=panel)


def _rings_of(person: str, hand: Hand) -> list[Ring]:
    """One on the ring finger, and for some people one or two more of the same metal."""
    rng = generator(person, hand, "rings")
    fingers = [1, *rng.permutation([0, 2, 3])[: rng.integers(3)].tolist()]
    reflectance, golden = rng.uniform(0.08, 0.95), bool(rng.integers(2))
    return [Ring(finger, rng.uniform(7, 16), rng.uniform(3, 8), reflectance, golden) for finger in fingers]


def _sway(time_s: float, phases: Floats) -> Floats:
    return np.asarray(np.sin(2 * np.pi * _SWAY_HZ * time_s + phases) - np.sin(phases))


def _lens(wavelength_nm: float) -> Floats:
    return np.diag([magnification(wavelength_nm)] * 2 + [1.0])


def _drawn_shape(shape: tuple[int, int]) -> tuple[int, int]:
    shrink = min(_RENDER_PX / min(shape), 1)
    return round(shape[0] * shrink), round(shape[1] * shrink)


def _to_pixels(shape: tuple[int, int], frame: tuple[int, int]) -> Floats:
    """From millimetres about the centre of `frame` to the (x, y) of an image of `shape` that fills it."""
    down, across = np.divide(shape, frame) * min(frame) / FIELD_MM
    return np.array([[across, 0, (shape[1] - 1) / 2], [0, down, (shape[0] - 1) / 2], [0, 0, 1]])


def _warp(image: Floats, to_image: Floats, shape: tuple[int, int]) -> Floats:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(image, to_image[:2], shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.float32)
