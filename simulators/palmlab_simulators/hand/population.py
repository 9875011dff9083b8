"""Which people a synthetic study invites.

A subject's ID decides their skin, here and on any simulated rig, so a population is a choice among IDs.
"""

from collections.abc import Iterator
from itertools import count

from palmlab.core.labels import subject_key
from palmlab_simulators.hand.optics import MELANIN_RANGE
from palmlab_simulators.hand.placement import usual_tissue

# Each one's range of melanin.
POPULATIONS = {"all": MELANIN_RANGE, "light": (0.5, 0.55), "medium": (0.85, 0.95), "dark": (1.6, 1.8)}


def subjects(population: str, seed: int) -> Iterator[str]:
    """Yield the seed's people who belong to the population, without end."""
    least, most = POPULATIONS[population]
    people = (f"S{seed}-{number:04d}" for number in count(1))
    return (subject for subject in people if least <= usual_tissue(subject_key(subject)).melanin <= most)
