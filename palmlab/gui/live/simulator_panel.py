"""A simulated volunteer, who does as the prompts say unless told otherwise. It is for rehearsing."""

from dataclasses import replace
from random import Random

from palmlab.core.labels import HANDS, Hand
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Latest
from palmlab.gui.live.feed import Feed
from palmlab.gui.widgets.basic import Card, Choice, Tick, row
from palmlab_simulators.hand.scene import Material, Spoil

_STAYS = "Is never lifted"
_MISHAPS: dict[str, tuple[Material, Spoil]] = {
    "Nothing wrong": ("skin", Spoil()),
    "Moves in the sweep": ("skin", Spoil(move_px=20)),
    "Fingers closed": ("skin", Spoil(fingers_closed=True)),
    "Back of the hand": ("skin", Spoil(back=True)),
    "Off centre": ("skin", Spoil(offset_px=420)),
    "Out of focus": ("skin", Spoil(blur_px=8)),
    "Too dark": ("skin", Spoil(brightness=0.15)),
    "Too bright": ("skin", Spoil(brightness=4)),
    _STAYS: ("skin", Spoil()),
    "Fake: a print": ("print", Spoil()),
    "Fake: plastic": ("plastic", Spoil()),
    "Fake: silicone": ("silicone", Spoil()),
    "Fake: dark ink": ("dark-print", Spoil()),
    "Fake: a worn patch": ("patch", Spoil()),
    "Fake: worn strips": ("strips", Spoil()),
    "Fake: gelatine": ("gelatine", Spoil()),
    "Fake: wet paper": ("wet-paper", Spoil()),
}
_PEOPLE = ["Expected person", "A stranger"]
_STRANGER = "?"  # No volunteer can have this ID.


class SimulatorPanel(Card):
    def __init__(self, session: Session, feed: Feed) -> None:
        who = Choice("Simulated person", _PEOPLE)
        hand = Choice("Simulated hand", ["Expected hand", "Left hand", "Right hand"])
        mishap, unplugged = Choice("Simulated mishap", _MISHAPS), Tick("Unplug")
        for choice in (who, hand, mishap):
            choice.setMinimumContentsLength(4)
        controls = row((who, 1), (hand, 1), (mishap, 1), unplugged, spacing=4)
        super().__init__(controls, role="simulator", margin=4)
        self.setToolTip("The simulator: who sits down, which hand they place, and what goes wrong")
        self.who, self.hand, self.mishap, self.unplugged = who, hand, mishap, unplugged
        self._session, self._feed = session, feed
        self.waits = False  # Whether the hand stays away, so that an answer can be read.
        self._wanted: object = None
        self._poses, self._last_mishap = Random(), 0
        self._showing, self._listing = Latest(session.workers), Latest(session.workers)
        unplugged.toggled.connect(self._plug)
        for choice in (who, hand, mishap):
            choice.setMinimumWidth(90)
            choice.currentIndexChanged.connect(self._choose)
        session.visit_started.connect(self._expect_another)
        session.withdrawn.connect(self._expect_another)

    @property
    def moving(self) -> bool:
        return self._showing.busy

    @property
    def last_enrolled(self) -> str:
        return self.who.itemText(self.who.count() - 1) if self.who.count() > len(_PEOPLE) else _STRANGER

    def list_people(self) -> None:
        registry = self._session.study.registry
        if not self.isHidden():
            self._listing.run(lambda: _PEOPLE + [v.subject for v in registry.volunteers()], self.who.offer)

    def follow(self, subject: str | None, hand: Hand | None, visit: int | None) -> None:
        """Place the hand that is expected, or lift it."""
        station = self._session.station
        if self.isHidden() or self._session.rig_busy:
            return
        if index := self.who.currentIndex():
            subject = _STRANGER if index == 1 else self.who.currentText()
        hand = (hand, *HANDS)[self.hand.currentIndex()]
        stays = self.mishap.currentText() == _STAYS
        if (self._feed.tracker.lift_needed or self.waits or not self._session.analyst_ready) and not stays:
            subject = None
        material, spoil = _MISHAPS[self.mishap.currentText()]
        wanted = (station, subject and (subject, hand, visit, material, spoil))
        if wanted == self._wanted or (stays and subject is None):
            return
        self._wanted = wanted
        spoil = replace(spoil, move_at_s=self._feed.tracker.sweep_s / 2) if subject else Spoil(absent=True)
        volunteer = SimulatedOperator(subject or _STRANGER, hand, material, spoil, self._poses)
        self._showing.run(
            lambda: station.rig.show(volunteer.scene(station, None, None, visit)),
            lambda _: self._feed.tracker.forget(),
        )

    def swept(self) -> None:
        """A mishap lasts for one sweep."""
        self._last_mishap = self.mishap.currentIndex()
        if self.mishap.currentText() != _STAYS:
            self.mishap.setCurrentIndex(0)

    def repeat(self) -> None:
        """Show what was last swept once more."""
        self.mishap.setCurrentIndex(self._last_mishap)

    def _choose(self) -> None:
        self.waits = False
        self._feed.tracker.forget()

    def _expect_another(self) -> None:
        self.who.setCurrentIndex(0)
        self.hand.setCurrentIndex(0)

    def _plug(self, unplugged: bool) -> None:
        if cable := self._session.station.rig.simulators.filter_cable:
            cable.unplug() if unplugged else cable.replug()
