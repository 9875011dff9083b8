"""The `palmlab` command. Each subcommand imports its workflow when it runs, so that all start quickly."""

import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_group

from palmlab.cli import analysis, exchange, records, safekeeping, setup
from palmlab.cli import capture as capturing
from palmlab.cli.console import parsed
from palmlab.core.labels import parse_subject
from palmlab.core.version import __version__
from palmlab.storage.audit import OPERATOR_VARIABLE, acting_as

_TASKS = {
    "Set up": setup.app,
    "At the rig": capturing.app,
    "Records": records.app,
    "Keep it safe, or erase it": safekeeping.app,
    "Bring data in and take it out": exchange.app,
    "Analyse": analysis.app,
}


class _ByTask(TyperGroup):
    """Lists the commands by task. Typer does so only through Rich, which is slow to load."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for task, commands in _TASKS.items():
            listed = get_group(commands).commands
            with formatter.section(task):
                formatter.write_dl([(name, one.get_short_help_str(120)) for name, one in listed.items()])


app = typer.Typer(
    cls=_ByTask,
    help="Capture, recognition and band selection for a hyperspectral palm imaging lab. New here? "
    "Try: palmlab demo",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _commands in _TASKS.values():
    app.add_typer(_commands)


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
    operator: Annotated[
        str | None,
        typer.Option(metavar="ID", envvar=OPERATOR_VARIABLE, help="Who you are, for the audit trail."),
    ] = None,
) -> None:
    if version:
        print(f"palmlab {__version__}")
        raise typer.Exit
    if operator:
        context.with_resource(acting_as(parsed(parse_subject, operator)))
    if context.invoked_subcommand is None:
        setup.gui()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ID that the console's code page lacks is no fault.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="palmlab")
