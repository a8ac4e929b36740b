"""The `mailweir` command. Each subcommand is a file here, imported only when it runs."""

import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from mailweir.errors import MailweirError
from mailweir.result import printable

COMMANDS = (
    "scan",
    "inspect",
    "filter",
    "learn",
    "teachers",
    "eval",
    "campaigns",
    "init",
    "serve",
    "doctor",
    "abuse",
    "imap",
    "symbols",
    "config",
)
EXIT_ERROR = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"mailweir.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # Left to itself click would exit 1 for all of these, and 1 means "spam".
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            _discard_output()
            sys.exit(128 + signal.SIGPIPE)
        except OSError as error:
            _discard_output()
            complain(f"{error.filename or 'output'}: {error.strerror}")
        except MailweirError as error:
            complain(str(error))
        sys.exit(EXIT_ERROR)


def complain(text: str) -> None:
    click.echo(f"mailweir: {printable(text)}", err=True)


def _discard_output() -> None:
    """Keep Python from failing again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mailweir", prog_name="mailweir")
@click.option("--config", metavar="FILE", help="The settings file; else MAILWEIR_CONFIG.")
def group(config: str | None) -> None:
    """A spam filter for people who run mail.

    \b
    Example:
      mailweir scan ~/Maildir
    """


def main() -> None:
    # numpy would start a thread per core for matrix work that mailweir never does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    group(prog_name="mailweir")
