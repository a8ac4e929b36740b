"""The program of a worker process. Its standard input is a socket to the server.

It is sent the settings and then one job at a time, and answers each with (failure, value).
It ends when the server closes the socket.
"""

import gc
import os
import signal
import socket
import sys
from contextlib import suppress

from mailweir.errors import MailweirError, describe
from mailweir.server import wire

_WARM_UP = b"From: a@example.org\nContent-Type: text/html\n\n<p>See https://example.org/ today</p>"


def main() -> None:
    # A terminal or a service manager signals the whole group. Only the server may end a job.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as server, suppress(EOFError, ConnectionError):
        _serve(server)


def _serve(server: socket.socket) -> None:
    from mailweir.server.jobs import Scanners  # Slow, so it comes after the signals.

    stream = sys.stdin.buffer
    config = wire.read(stream)
    try:
        scanners = Scanners(config)
        scanners.whole.scan(_WARM_UP)  # Loads the model and the tables before mail waits on them.
    except Exception as error:
        server.sendall(wire.frame((describe(error), None)))
        return
    gc.freeze()
    server.sendall(wire.frame((None, None)))
    while True:
        job = wire.read(stream)
        try:
            answer = wire.frame((None, job.run(scanners)))
        except MailweirError as error:
            answer = wire.frame((describe(error), None))
        except Exception as error:  # Its text could quote the message.
            answer = wire.frame((f"failed with {type(error).__name__}", None))
        del job
        server.sendall(answer)


if __name__ == "__main__":
    main()
