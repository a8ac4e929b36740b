import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import click

from mailweir.cli import complain, options
from mailweir.errors import describe
from mailweir.marking import NOT_SCANNED, own_results, result_fields, with_fields
from mailweir.session import Session

_HELD = 2**26 + 1  # Just past the reader's size limit. The rest is copied without being held.
_PIECE = 2**20


class _PassingMailOn(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if sys.stdin.isatty():
                raise
            # A slip in a delivery recipe must not swallow the mail.
            complain(f"the message was not scanned: {error.format_message()}")
            _write(with_fields(sys.stdin.buffer.read(_HELD), NOT_SCANNED))
            ctx.exit()


def _write(start: bytes) -> None:
    sys.stdout.buffer.write(start)
    sys.stdout.buffer.writelines(iter(partial(sys.stdin.buffer.read, _PIECE), b""))


@contextmanager
def _loading() -> Iterator[None]:
    """What is loaded stays, so the collector need not search it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@click.command("filter", cls=_PassingMailOn)
@options.config
@options.session
def command(config: str | None, session: Session) -> None:
    """Copy a message from standard input to standard output, with result headers.

    Forged result headers are removed, and no other byte changes. If the scan fails, the message
    still comes out, marked as not scanned, and the exit status is 0.

    \b
    Example:
      mailweir filter < message.eml > marked.eml
    """
    raw = sys.stdin.buffer.read(_HELD)
    name, own = "", 0  # Under broken settings nobody knows which Authentication-Results are ours.
    try:
        with _loading():
            from mailweir.scanner import Scanner  # Here, so that a broken install passes mail on.

            scanner = Scanner(config)
        name, own = scanner.config.senders.name, own_results(raw, session, scanner.config.senders)
        fields = result_fields(scanner.scan(raw, session), scanner.config.thresholds.tag)
    except Exception as error:
        complain(f"the message was not scanned: {describe(error)}")
        fields = NOT_SCANNED
    _write(with_fields(raw, fields, name, own))
    gc.freeze()  # Nor need the exit search the tables that the scan loaded.
