"""The study at a glance."""

import math

from palmlab.core.records import Settings
from palmlab.core.words import counted, some_of
from palmlab.gui.widgets.basic import Bar, Card, Text, Tone, column, form
from palmlab.gui.widgets.plot import Plot
from palmlab.station.readiness import Readiness
from palmlab.study.overview import Overview

_MOST_NAMED, _MOST_REASONS = 8, 4
_NOTABLE_LIGHT_CHANGE = 0.15
_FEW_VOLUNTEERS = 5


def disk_status(readiness: Readiness) -> tuple[Tone, str]:
    """Say whether the disk will hold the rest of the study."""
    room, needed = f"Room for {counted(readiness.room, 'more volunteer')}", math.ceil(readiness.to_come)
    if readiness.room < needed:
        return "bad", f"{room}, but the study needs room for {needed:,}"
    if not readiness.has_target:
        return "warn" if readiness.room < _FEW_VOLUNTEERS else "info", f"{room}. No target is set"
    return "good", f"{room}, and the study needs {needed:,}"


class OverviewPanel(Card):
    def __init__(self) -> None:
        super().__init__()
        self.lines = {name: Text() for name in ("Volunteers", "Due", "Retakes", "Backup", "Disk", "Lamps")}
        self.bar, self.trend = Bar(), Plot("The lamps' light", guide_angle=0)
        self.trend.guide.setValue(100)
        self.trend.setFixedHeight(220)
        self.trend.hide()
        self.box.addLayout(column(self.bar, form(self.lines.items()), (self.trend, 3), None))

    def display(self, found: Overview, settings: Settings) -> None:
        lines, target = self.lines, settings.target_volunteers
        self.bar.setVisible(bool(target))
        self.bar.fill(found.finished, target)
        wanted = f" of {target:,}" if target else ""
        lines["Volunteers"].setText(f"{found.enrolled:,}{wanted} enrolled, {found.finished:,} finished")
        lines["Due"].setText(some_of(found.due, _MOST_NAMED) or "Nobody")

        retakes = sum(count for _, count in found.retakes)
        reasons = [f"{count / found.sweeps:.1%}  {reason}" for reason, count in found.retakes[:_MOST_REASONS]]
        lines["Retakes"].setText("\n".join([f"{retakes:,} of {counted(found.sweeps, 'sweep')}", *reasons]))

        made = f"Last made {found.last_backup:%Y-%m-%d %H:%M}" if found.last_backup else "There is none"
        lacking = f"; it lacks {counted(found.cubes_since_backup, 'cube')}" * bool(
            found.last_backup and found.cubes_since_backup
        )
        lines["Backup"].tell("warn" if found.cubes_since_backup else "info", made + lacking)

        self.trend.setVisible(len(found.light) > 1)
        if len(found.light) < 2:
            lines["Lamps"].tell("info", "Their trend shows after a second calibration")
            return
        (first, _), (_, share) = found.light[0], found.light[-1]
        tone: Tone = "warn" if abs(share - 1) > _NOTABLE_LIGHT_CHANGE else "info"
        lines["Lamps"].tell(tone, f"{share:.0%} of their light on {first:%Y-%m-%d}")
        days = [(time - first).total_seconds() / 86_400 for time, _ in found.light]
        self.trend.display(days, [100 * share for _, share in found.light], "Days", "Light (%)")

    def show_disk(self, readiness: Readiness) -> None:
        self.lines["Disk"].tell(*disk_status(readiness) if readiness.config else ("info", "–"))
