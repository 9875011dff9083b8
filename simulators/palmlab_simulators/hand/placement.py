"""What changes each time a hand is put down, and from one visit to the next."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.labels import Hand
from palmlab_simulators.hand.chance import Waves, generator
from palmlab_simulators.hand.optics import Layer, Tissue


def usual_tissue(person: str) -> Tissue:
    return Tissue.draw(generator(person, "tissue"))


@dataclass(frozen=True, eq=False)
class Posture:
    shift_mm: Floats
    turn_rad: float
    scale: float
    spread_rad: Floats  # Added to each digit's angle.
    stretch_mm: tuple[Waves, Waves]  # Elastic distortion, in x and y.
    tissue: Tissue
    prominence: Floats  # Of each layer: creases deepen as the hand cups, veins swell in the warm.
    blanching: Waves  # Relative change in blood, from pressure and perfusion.
    dampness: Waves  # Relative change in water.
    cupping: float  # Multiplies the palm's relief.
    light: Waves  # Log of the light on the hand, against that on the white reference.
    brightness: float
    lamp_slant: Floats

    @classmethod
    def of(cls, person: str, hand: Hand, session: int, placement: int) -> Self:
        visit = generator(person, hand, session, "visit")
        now = generator(person, hand, session, placement, "placement")

        def vary(between_visits: float, between_placements: float, count: int = 1) -> Floats:
            """Nobody strays past 2.5 deviations: an operator would have them try again."""
            lasting, passing = (np.clip(rng.normal(size=count), -2.5, 2.5) for rng in (visit, now))
            return between_visits * lasting + between_placements * passing

        def factor(between_visits: float, between_placements: float) -> float:
            return float(np.exp(vary(between_visits, between_placements)[0]))

        def field(between_visits: float, between_placements: float, wavelength_mm: float) -> Waves:
            lasting = Waves.draw(visit, between_visits, wavelength_mm)
            return lasting + Waves.draw(now, between_placements, wavelength_mm)

        usual = usual_tissue(person)
        tissue = replace(
            usual,
            melanin=usual.melanin * factor(0.02, 0),
            blood=usual.blood * factor(0.08, 0.05),
            oxygenation=usual.oxygenation * factor(0.05, 0.03),
            water=usual.water * factor(0.03, 0.01),
        )
        return cls(
            shift_mm=vary(1.5, 2.5, 2),
            turn_rad=float(np.radians(vary(1.5, 2.0)[0])),
            scale=factor(0.006, 0.01),
            spread_rad=np.radians(vary(0.08, 0.08) * np.array([-20, -8, 2, 13, 25]) + vary(0, 0.7, 5)),
            stretch_mm=(field(0.25, 0.22, 70), field(0.25, 0.22, 70)),
            tissue=tissue,
            prominence=np.exp(vary(0.08, 0.06, len(Layer))),
            blanching=field(0.1, 0.1, 35),
            dampness=Waves.draw(visit, 0.03, 40),
            cupping=factor(0.08, 0.1),
            light=field(0.013, 0.011, 120),
            brightness=factor(0.013, 0.011),
            lamp_slant=np.array([0, -0.16]) + vary(0.02, 0.02, 2),
        )
