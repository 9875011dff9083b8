"""What the workspace asks of each page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from PySide6.QtWidgets import QWidget

from palmlab.core.monitor import Monitor
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure
from palmlab.gui.volunteer.screen import Cue
from palmlab.gui.widgets.basic import Button, Notice, Passage, Text, Tone, column, panel, set_tone

Result = TypeVar("Result")


class Page(QWidget):
    title: str
    under = ""  # The page that leads to it, if it has no link of its own.
    pedal = False  # Whether Space takes the next step.
    watches = False  # Whether it needs the preview.

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.outcome = session, Notice(dismissable=not self.watches)

    @property
    def working(self) -> bool:
        """Whether the running job is this page's."""
        return self.session.job is not None and self.session.job.owner is self

    def start(
        self,
        title: str,
        work: Callable[[Monitor], Result],
        done: Callable[[Result], object],
        *,
        uses_rig: bool = False,
    ) -> None:
        """Start a job of this page's, whose failure goes to `failed`."""
        self.outcome.hide()
        self.session.start(self, title, work, done, self.failed, uses_rig=uses_rig)

    def failed(self, failure: Failure) -> None:
        self.outcome.tell(failure.tone, failure.message)

    def enter(self) -> None:
        """The page has come into view."""

    def leave(self) -> None:
        """Another page is coming into view, or the study is closing."""

    def refresh(self) -> None:
        """Show the present state. Called ten times a second while the page is in view."""

    def cue(self) -> Cue:
        """Return what the volunteer should do while this page is in view."""
        return Cue()

    def press(self) -> None:
        """Space."""

    def insist(self) -> None:
        """Shift+Space."""

    def escape(self) -> None:
        if self.working:
            self.session.cancel()


@dataclass(frozen=True)
class NextStep:
    """What the operator should know now, and the one thing to do about it."""

    prompt: str
    verb: str
    action: Callable[[], object] | None = None
    tone: Tone = "info"
    stops: bool = False  # Then the key is Esc, so that a second press of the pedal cannot abort.
    detail: str = ""


class SteppedPage(Page):
    pedal = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.prompt, self.detail = Text(role="prompt"), Passage()
        self.telling = panel(column(self.prompt, self.detail, None, spacing=4))
        self.button = Button("", self._click, "primary")

    def step(self) -> NextStep:
        raise NotImplementedError

    def go_to(self, title: str) -> Callable[[], None]:
        return lambda: self.session.page_wanted.emit(title)

    def refresh(self) -> None:
        step = self.step()
        self.prompt.tell(step.tone, step.prompt)
        self.detail.tell("info", step.detail)
        key = "  (Esc)" if step.stops else "  (Space)" if step.action else ""
        self.button.setText(step.verb + key)
        self.button.setEnabled(step.action is not None)
        set_tone(self.button, "bad" if step.stops else "info")

    def press(self) -> None:
        if not self.step().stops:
            self._click()

    def _click(self) -> None:
        if action := self.step().action:
            action()
            self.refresh()
