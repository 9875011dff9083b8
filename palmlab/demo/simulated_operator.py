"""The operator and the volunteer of a rig whose camera is simulated."""

import random
from dataclasses import dataclass, field

from palmlab.core.errors import InputError
from palmlab.core.labels import Hand
from palmlab.station.operator import Operator
from palmlab.station.station import Station
from palmlab_simulators.hand.scene import HandScene, Material, Spoil
from palmlab_simulators.scene import Target


@dataclass(frozen=True)
class SimulatedOperator(Operator):
    """Shows the hand that is asked for, in a new pose each time, unless `subject` or `hand` says another."""

    subject: str | None = None
    hand: Hand | None = None
    material: Material = "skin"
    spoil: Spoil = field(default_factory=Spoil)
    poses: random.Random = field(default_factory=random.Random)

    def scene(
        self, station: Station, subject: str | None, hand: Hand | None, session: int | None
    ) -> HandScene:
        """Draw the hand: by default one that is enrolled, on a later visit."""
        if (subject := self.subject or subject) is None:
            raise InputError("The rig is simulated, and nobody's hand was chosen for it to show.")
        theirs = [record for record in station.study.registry.cubes(subject) if record.usable]
        hand = self.hand or hand or next((record.hand for record in theirs if record.hand), "left")
        session = session or max((record.session for record in theirs), default=0) + 1
        pose = self.poses.getrandbits(48)
        scene = HandScene(subject, hand, session, pose, material=self.material, spoil=self.spoil)
        scene.reflectance(
            station.config.bands_nm[0], 0.0, station.config.simulator.sensor_shape
        )  # Slow once.
        return scene

    def before_lighting(self, station: Station, sweep_s: float) -> None:
        self.lift_hand(station)

    def place_hand(
        self, station: Station, subject: str | None, hand: Hand | None, session: int | None
    ) -> None:
        scene = self.scene(station, subject, hand, session)
        station.lamps.vouch(False)
        station.rig.show(scene)

    def lift_hand(self, station: Station) -> None:
        station.rig.show(Target(0.0))
        station.lamps.vouch(True)


def operator_for(
    station: Station,
    real: Operator,
    shown_as: str | None = None,
    hand: Hand | None = None,
    fake: Material | None = None,
) -> Operator:
    """Return a simulated operator for a simulated camera, and otherwise `real`.

    Raise `InputError` if a real camera is to be shown somebody else or a fake.
    """
    if station.config.camera.simulated:
        return SimulatedOperator(shown_as, hand, fake or "skin")
    if shown_as or fake:
        raise InputError("Only a simulated rig can be shown somebody else's hand, or a fake.")
    return real
