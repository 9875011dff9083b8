"""The `palmlab` command. Each subcommand imports its workflow when it runs, so that all start quickly."""

import io
import sys
from typing import Annotated

import typer

from palmlab.cli import analysis, exchange, records, safekeeping, setup
from palmlab.cli import capture as capturing
from palmlab.cli.console import parsed
from palmlab.core.labels import parse_subject
from palmlab.core.version import __version__
from palmlab.storage.audit import OPERATOR_VARIABLE, acting_as

app = typer.Typer(
    help="Capture, recognition and band selection for a hyperspectral palm imaging lab. New here? "
    "Try: palmlab demo",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _commands in (setup, capturing, records, safekeeping, exchange, analysis):
    app.add_typer(_commands.app)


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
