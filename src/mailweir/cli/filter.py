import shutil
import sys

import click

from mailweir.cli import complain, options
from mailweir.errors import describe
from mailweir.marking import NOT_SCANNED, own_results, result_fields, with_fields
from mailweir.session import Session

_HELD = 2**26 + 1  # Just past the reader's size limit. The rest is copied without being held.


@click.command("filter")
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
        from mailweir.scanner import Scanner  # Here, so that even a broken install passes mail on.

        scanner = Scanner(config)
        name, own = scanner.config.senders.name, own_results(raw, session, scanner.config.senders)
        fields = result_fields(scanner.scan(raw, session), scanner.config.thresholds.tag)
    except Exception as error:
        complain(f"the message was not scanned: {describe(error)}")
        fields = NOT_SCANNED
    sys.stdout.buffer.write(with_fields(raw, fields, name, own))
    shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)
