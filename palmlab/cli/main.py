"""The `palmlab` command. Each subcommand imports its workflow when it runs, so that all start quickly."""

import io
import sys
from typing import Annotated

import typer

from palmlab.cli import analysis, exchange, records, setup
from palmlab.cli import capture as capturing
from palmlab.core.version import __version__

app = typer.Typer(
    help="Capture, recognition and band selection for a hyperspectral palm imaging lab. New here? "
    "Try: palmlab demo",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _commands in (setup, capturing, records, exchange, analysis):
    app.add_typer(_commands.app)


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    if version:
        print(f"palmlab {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        setup.gui()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ID that the console's code page lacks is no fault.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="palmlab")
