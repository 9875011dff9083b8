"""A volunteer's hand under the camera, fingers up, on a dark matt background."""

from dataclasses import dataclass

import cv2
import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.labels import Hand, subject_key
from palmlab.core.plan import PAPER_FRAME_SHAPE
from palmlab_simulators.hand.chance import generator
from palmlab_simulators.hand.fakes import Material, appearance
from palmlab_simulators.hand.palm import palm_of
from palmlab_simulators.hand.placement import Posture
from palmlab_simulators.hand.surface import BACKGROUND_REFLECTANCE, Surface, View, render
from palmlab_simulators.scene import Scene

__all__ = ["HandScene", "Material", "Spoil", "empty_panel"]

FIELD_MM = 240.0  # Across the frame's shorter side.
_FIELD_CENTRE_MM = np.array([10.0, -30.0])
_FULL_SIZE_PX = min(PAPER_FRAME_SHAPE)
_RENDER_PX = 501  # The maps hold no finer detail than this.
_MOVE_TAKES_S = 0.05
# Slow drift, breathing and tremor: Hz, and amplitude in pixels of a full-size frame.
_SWAY_HZ = np.array([0.02, 0.25, 9.0])
_SWAY_PX = np.array([0.45, 0.08, 0.04])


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
    ) -> None:
        self._person, self._hand, self._material, self._spoil = subject_key(subject), hand, material, spoil
        self._placement = Posture.of(self._person, hand, session, placement)
        rng = generator(self._person, hand, session, placement, "motion")
        self._sway_phases = rng.uniform(0, 2 * np.pi, (2, len(_SWAY_HZ)))
        heading = rng.uniform(0, 2 * np.pi)
        self._move_px = spoil.move_px * np.array([np.cos(heading), np.sin(heading)])
        self._surfaces: dict[tuple[int, int], Surface] = {}

    def reflectance(self, wavelength_nm: float, time_s: float, shape: tuple[int, int]) -> Floats:
        if self._spoil.absent:
            return np.broadcast_to(np.float32(BACKGROUND_REFLECTANCE), shape)
        if shape not in self._surfaces:
            self._surfaces[shape] = self._render(shape)
        looks = appearance(self._material, self._placement.tissue, np.array([float(wavelength_nm)]))
        image = self._surfaces[shape].reflectance(looks)[0]
        image *= self._spoil.brightness
        per_full_size_px = min(image.shape) / _FULL_SIZE_PX
        if self._spoil.blur_px:
            cv2.GaussianBlur(image, (0, 0), self._spoil.blur_px * per_full_size_px, image)
        step = np.divide(image.shape, shape)[::-1]
        to_image = np.column_stack([np.diag(step), (step - 1) / 2 - self.shift_px(time_s) * per_full_size_px])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        frame = cv2.warpAffine(image, to_image, shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(frame, np.float32)

    def shift_px(self, time_s: float) -> Floats:
        """How far the hand has gone since it was put down: right and down, in a full-size frame."""
        sway = np.sin(2 * np.pi * _SWAY_HZ * time_s + self._sway_phases) - np.sin(self._sway_phases)
        moved = min(max((time_s - self._spoil.move_at_s) / _MOVE_TAKES_S, 0), 1)
        shift: Floats = sway @ _SWAY_PX + moved * self._move_px
        return shift

    def _render(self, shape: tuple[int, int]) -> Surface:
        placement, spoil = self._placement, self._spoil
        cos, sin = np.cos(placement.turn_rad), np.sin(placement.turn_rad)
        mirror = np.diag([1 if self._hand == "right" else -1, 1])
        to_hand = np.array([[cos, -sin], [sin, cos]]) @ mirror / placement.scale
        offset_mm = to_hand[:, 0] * spoil.offset_px * FIELD_MM / _FULL_SIZE_PX
        aspect = np.divide(shape, min(shape))
        rows, columns = (round(side) for side in aspect * _RENDER_PX)
        centre_mm = _FIELD_CENTRE_MM + placement.shift_mm - offset_mm
        view = View(centre_mm, to_hand * aspect[::-1] * FIELD_MM, (rows, columns))
        palm = palm_of(self._person, self._hand)
        surface = render(palm, placement, view, fingers_closed=spoil.fingers_closed, pads=spoil.pads)
        if min(shape) >= _RENDER_PX:
            return surface

        def shrink(image: Floats) -> Floats:
            return np.asarray(cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA), np.float32)

        layers = np.stack([shrink(layer) for layer in surface.layers])
        return Surface(layers, shrink(surface.shading), shrink(surface.background))


def empty_panel() -> Scene:
    """Return the ground and pads that every hand lies on, with no hand."""
    return HandScene("nobody", "left", 1, 0, spoil=Spoil(absent=True))
