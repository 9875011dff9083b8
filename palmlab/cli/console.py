"""What every command shares: its common parameters, its output, its progress and its way of failing."""

import json
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from palmlab.cli.remedies import REMEDIES
from palmlab.core.bands import parse_bands
from palmlab.core.errors import InputError
from palmlab.core.labels import Hand, parse_hand
from palmlab.core.monitor import Monitor
from palmlab.jobs.log import explain, start_log

if TYPE_CHECKING:
    from palmlab.study.folder import StudyFolder

Value = TypeVar("Value")
SIMULATED = "SIMULATED: these data come from simulators, not from a real rig."
# Messages quote files and their names, and a terminal obeys these characters or reorders text by them.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

# Typer would call an unreadable path wrong usage; it is a fault, which the workflow names.
StudyArgument = Annotated[
    Path, typer.Argument(metavar="STUDY", readable=False, help="The study's folder.", show_default=False)
]
Subject = Annotated[str, typer.Argument(metavar="SUBJECT", help="The volunteer's ID.", show_default=False)]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object; progress goes to standard error.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]
Cropped = Annotated[bool, typer.Option("--roi", help="The images are cropped to the palm already.")]
Bands = Annotated[str | None, typer.Option(metavar="NM,NM", help="Wavelengths, as in 700,960 or 420-720:10.")]
HandOption = Annotated[str | None, typer.Option(metavar="left|right", help="Which hand.")]
Units = Annotated[
    Literal["reflectance", "fractions", "counts", "8-bit"] | None,
    typer.Option(help="In a study of unlike units, use only the cubes in these."),
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Cut ROIs on this Dask cluster.")]


@dataclass
class Console:
    as_json: bool
    monitor: Monitor
    clear_progress: Callable[[], None]
    result: dict[str, Any] = field(default_factory=dict)
    failed: bool = False

    def study(self, folder: Path, *, strays_allowed: bool = False) -> "StudyFolder":
        from palmlab.analysis.opening import open_study

        study, recovery = open_study(folder, strays_allowed=strays_allowed)
        for announcement in recovery.announcements:
            self.note(announcement)
        return study

    def say(self, text: str) -> None:
        """The result, for people."""
        if not self.as_json:
            self.clear_progress()
            _print_result(_escaped(text))

    def table(self, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        if self.as_json:
            return
        columns = [
            [name.replace("_", " ").upper(), *["-" if v is None or v == "" else str(v) for v in values]]
            for name, *values in zip(header, *rows, strict=True)
        ]
        line = "".join(f"%-{max(map(len, column)) + 2}s" for column in columns[:-1]) + "%s"
        self.say("\n".join(map(line.__mod__, zip(*columns, strict=True))))

    def report(self, result: Mapping[str, Any], text: str = "") -> None:
        self.result |= result
        if text:
            self.say(text)
        if result.get("simulated"):
            self.say(SIMULATED)

    def note(self, text: str) -> None:
        self.clear_progress()
        print(_escaped(text), file=sys.stderr, flush=True)

    def fail(self, problems: Sequence[str]) -> None:
        """Name each problem, and exit with 1 after the result."""
        for problem in problems:
            self.note(problem)
            self.failed = True

    def ask(self, question: str) -> str:
        self.clear_progress()
        print(_escaped(question), end=" ", file=sys.stderr, flush=True)
        with _signals(signal.default_int_handler):
            return input()


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def bands_of(text: str | None) -> tuple[float, ...] | None:
    return None if text is None else parsed(parse_bands, text)


def hand_of(text: str | None) -> Hand | None:
    return None if text is None else parsed(parse_hand, text)


def parsed(parse: Callable[[str], Value], text: str) -> Value:
    """An option that cannot be read is wrong usage."""
    try:
        return parse(text)
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


@contextmanager
def command(name: str, as_json: bool) -> Iterator[Console]:
    start_log()
    logging.getLogger("palmlab").info("palmlab %s", name)
    with _progress() as (show, clear):
        console = Console(as_json, Monitor(show), clear)

        def stop(*_: object) -> None:
            """The first signal stops at the next safe moment; a second does not wait."""
            if console.monitor.cancel.is_set():
                raise KeyboardInterrupt
            console.monitor.cancel.set()

        try:
            with _signals(stop):
                yield console
        except (typer.BadParameter, typer.Exit):
            raise
        except (Exception, KeyboardInterrupt) as error:
            stopped = isinstance(error, KeyboardInterrupt | EOFError)
            console.result["error"] = "Cancelled." if stopped else explain(error, REMEDIES)
            console.fail([f"Error: {console.result['error']}"])
    if as_json:
        _print_result(json.dumps(console.result, default=str, check_circular=False))
    if console.failed:
        raise typer.Exit(1)


def _escaped(text: str) -> str:
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def _print_result(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # A reader such as `head` has merely seen enough.
            print(f"Error: the result could not be written: {error.strerror}.", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more on exit.
        raise typer.Exit(1) from None


@contextmanager
def _signals(handler: Callable[..., Any]) -> Iterator[None]:
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {
        n: signal.signal(n, handler)
        for n in numbers
        if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


@contextmanager
def _progress() -> Iterator[tuple[Callable[[str, int, int], None], Callable[[], None]]]:
    """A bar on a terminal; elsewhere a line every few seconds, so that quick commands stay quiet."""
    from time import monotonic

    lock, shown = threading.Lock(), ExitStack()
    bar: Any = None
    last_stage, last_line_s = "", monotonic()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal bar, last_stage, last_line_s
        with lock:
            if not sys.stderr.isatty():
                if monotonic() - last_line_s > 3:
                    last_line_s = monotonic()
                    print(f"{stage}: {done / max(total, 1):.0%}", file=sys.stderr, flush=True)
                return
            if bar is None:
                from rich.console import Console as RichConsole
                from rich.progress import Progress

                bar = shown.enter_context(Progress(console=RichConsole(stderr=True), transient=True))
                bar.add_task(stage)
            elif stage != last_stage and done == 0:
                bar.reset(0)
            last_stage = stage
            bar.update(0, description=stage, completed=done, total=total)

    def clear() -> None:
        nonlocal bar
        with lock:
            shown.close()
            bar = None

    with shown:
        yield show, clear
