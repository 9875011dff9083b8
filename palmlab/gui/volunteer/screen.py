"""The volunteer's own window. It shows no ID, and nothing of anybody else."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from palmlab.core.plan import Frame
from palmlab.gui.app.session import Session
from palmlab.gui.live.feed import Feed
from palmlab.gui.live.live_panel import GREYS, preview_pixels
from palmlab.gui.volunteer import tones
from palmlab.gui.widgets.basic import Entry, Text, Tick, Tone, column, row
from palmlab.gui.widgets.dialogs import Question
from palmlab.gui.widgets.picture import Picture

SENTENCES = {
    "Waiting": "Please wait.",
    "Warming up": "Keep your hands clear.",
    "Either hand": "Place your hand.",
    "Left hand": "Place your left hand.",
    "Right hand": "Place your right hand.",
    "Badly placed": "Spread your fingers, with your palm on the mark.",
    "Sweeping": "Hold still.",
    "Lift": "Lift your hand now.",
    "Finished": "Thank you. That is all.",
    "Remaining": "Still to go:",
}
_TONES: dict[str, Tone] = {"Lift": "warn", "Warming up": "warn", "Finished": "good"}
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_MARK_CENTRE, _MARK_REACH = np.array([0.5, 0.62]), 0.17  # Shares of the frame, with room for the fingers.


@dataclass(frozen=True)
class Cue:
    """What the volunteer should do now, as a key of `SENTENCES`."""

    sentence: str = "Waiting"
    countdown_s: float = 0.0
    remaining: int = 0  # Cubes of this visit.
    shows_hand: bool = False


class VolunteerScreen(QWidget):
    def __init__(self, parent: QWidget, session: Session, feed: Feed) -> None:
        super().__init__(parent, Qt.WindowType.Window | Qt.WindowType.WindowDoesNotAcceptFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)  # The pedal stays the operator's.
        self.setWindowTitle("palmlab")
        self._session, self._cue = session, Cue()
        self._speaker = session.workers.add_pool()
        self._read_preferences()
        self.picture, self.instruction = Picture("Your hand"), Text(role="instruction")
        self.countdown, self.remaining = Text(role="countdown"), Text(role="title")
        for text in (self.instruction, self.countdown, self.remaining):
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        words = column(None, self.instruction, self.countdown, None, self.remaining)
        self.setLayout(row((self.picture, 1), (words, 1), spacing=24, margin=24))
        self.resize(880, 440)
        feed.frame_came.connect(self._show_frame)

    def follow(self, cue: Cue) -> None:
        lamps = self._session.station.lamps.status()
        if lamps.alarm or lamps.rest_s or lamps.state == "warming":
            cue = replace(cue, sentence="Warming up" if lamps.state == "warming" else "Lift", countdown_s=0)
        if self._cue.shows_hand and not cue.shows_hand:
            self.picture.clear()
        self._cue = cue
        if self.isVisible():
            self.instruction.tell(_TONES.get(cue.sentence, "info"), self._words[cue.sentence], mark=False)
            self.countdown.setText(str(math.ceil(cue.countdown_s)) if cue.countdown_s else " ")
            self.remaining.setText(f"{self._words['Remaining']} {cue.remaining}" if cue.remaining else " ")

    def sound(self, sound: tones.Sound) -> None:
        """Play a tone. The alarm cannot be muted."""
        if sound == "alarm" or not self._muted:
            self._session.workers.run(partial(tones.play, sound), lambda _: None, pool=self._speaker)

    def ask(self, parent: QWidget) -> None:
        """Ask whether to show it and sound its tones, and in what words."""
        shown = Tick("Show it, on the second monitor if there is one", True)
        sounds = Tick("Tones", not self._muted)
        entries = {name: Entry(name, self._words[name], english) for name, english in SENTENCES.items()}

        def save() -> None:
            chosen = {name: entry.text().strip() for name, entry in entries.items()}
            chosen |= {"shown": "yes" * shown.isChecked(), "muted": "yes" * (not sounds.isChecked())}
            for name, text in chosen.items():
                self._session.remember(f"volunteer/{name}", text)
            self._read_preferences()
            self.restore()

        explanation = "It shows their own hand and what to do. Type over a sentence to translate it."
        fields = [("", shown), ("", sounds), *entries.items()]
        Question(parent, "Volunteer's screen", explanation, fields, "OK", save)

    def restore(self) -> None:
        """Show or hide it, as this study last had it on this computer."""
        own = self.screen() if (parent := self.parentWidget()) is None else parent.screen()
        other = next((screen for screen in QGuiApplication.screens() if screen != own), None)
        if not self._session.remembered("volunteer/shown"):
            self.hide()
        elif other:
            self.setGeometry(other.geometry())
            self.showFullScreen()
        else:
            self.show()

    def _read_preferences(self) -> None:
        remembered = self._session.remembered
        self._words = {name: remembered(f"volunteer/{name}") or text for name, text in SENTENCES.items()}
        self._muted = bool(remembered("volunteer/muted"))

    def _show_frame(self, frame: Frame) -> None:
        rig = self._session.station.held_rig
        if self.isVisible() and self._cue.shows_hand and rig and (camera := rig.camera):
            size = np.array(frame.counts.shape[::-1])
            pixels = preview_pixels(frame.counts[::2, ::2], camera.full_scale_counts)
            self.picture.display(pixels, "", rig.simulated, shape=frame.counts.shape[:2], colours=GREYS)
            self.picture.show_outline(size * _MARK_CENTRE + _SQUARE * _MARK_REACH * size.min())
