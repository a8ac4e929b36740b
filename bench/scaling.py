"""Compare the throughput of one worker and of two, and a front's processor time with `scan`'s.

python -m bench.scaling [--messages 4000] [--rounds 3] [--fronts spamd milter]

Eight clients send corpus mail with no client address, so nothing waits on DNS. Each round starts
fresh servers, and the median round is shown. The generator runs on the same machine: "without the
generator" takes its processor time, spread over all cores, off the elapsed time, but never goes
below the time that the workers themselves needed.
"""

import argparse
import os
import socket
import statistics
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import psutil

from bench.soak import as_lines, corpus_files
from mailweir import Scanner
from mailweir.protocols.milter import packet, take_packets
from tests.integration.harness import Server

CLIENTS = 8
WARM_UP = 300

Script = list[bytes]  # What a client sends for one message. It waits for a reply after each.


class Run(NamedTuple):
    rate: float
    rate_without_generator: float
    main_ms: float
    workers_ms: float


def spamd_script(raw: bytes) -> Script:
    return [b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(raw), raw)]


def spamd_client(server: Server, scripts: list[Script]) -> None:
    for (request,) in scripts:
        with socket.socket() as connection:
            connection.connect(("127.0.0.1", server.spamd))
            connection.sendall(request)
            assert b"\r\nSpam: " in connection.recv(4096)


def milter_script(raw: bytes) -> Script:
    head, _, body = raw.partition(b"\r\n\r\n")
    fields = head.replace(b"\r\n ", b"\n ").replace(b"\r\n\t", b"\n\t").split(b"\r\n")
    content = [packet(b"L", field.replace(b":", b"\0", 1) + b"\0") for field in fields]
    content.append(packet(b"N"))
    content += [packet(b"B", body[at : at + 65_535]) for at in range(0, len(body), 65_535)]
    envelope = [packet(b"M", b"<a@example.org>\0"), packet(b"R", b"<b@example.test>\0")]
    return [*envelope, packet(b"T"), b"".join(content) + packet(b"E")]


def milter_client(server: Server, scripts: list[Script]) -> None:
    negotiation = [packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF))]
    buffer = bytearray()
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", server.milter))
        for step in (step for script in (negotiation, *scripts) for step in script):
            connection.sendall(step)
            replies: list[tuple[int, bytes]] = []
            while not replies or replies[-1][0] not in b"Ocy":
                buffer += (data := connection.recv(65_536))
                assert data
                replies = take_packets(buffer)
            assert not replies[-1][1].startswith(b"451")


FRONTS = {"spamd": (spamd_script, spamd_client), "milter": (milter_script, milter_client)}


def measure(front: str, workers: int, messages: list[bytes]) -> Run:
    script_of, client = FRONTS[front]
    scripts = [script_of(raw) for raw in messages]
    with Server(server={"workers": workers, "max_workers": workers}) as server:

        def load(batch: list[Script]) -> None:
            with ThreadPoolExecutor(CLIENTS) as threads:
                list(threads.map(lambda n: client(server, batch[n::CLIENTS]), range(CLIENTS)))

        def clocks() -> list[float]:
            groups = ([psutil.Process()], [psutil.Process(server.process.pid)], server.workers())
            used = (sum(sum(each.cpu_times()[:2]) for each in group) for group in groups)
            return [time.monotonic(), *used]

        load(scripts[:WARM_UP])
        before = clocks()
        load(scripts[WARM_UP:])
        elapsed, generator, main, scanning = (b - a for a, b in zip(before, clocks(), strict=True))
    count = len(scripts) - WARM_UP
    net = max(elapsed - generator / os.cpu_count(), scanning / workers)
    return Run(count / elapsed, count / net, 1000 * main / count, 1000 * scanning / count)


def scan_ms(messages: list[bytes]) -> float:
    scanner = Scanner({"state": os.devnull})
    for raw in messages[:WARM_UP]:
        scanner.scan(raw)
    start = time.process_time()
    for raw in messages[WARM_UP:]:
        scanner.scan(raw)
    return 1000 * (time.process_time() - start) / (len(messages) - WARM_UP)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=4_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--fronts", nargs="+", choices=FRONTS, default=list(FRONTS))
    options = parser.parse_args()
    files = corpus_files(options.messages + WARM_UP)
    messages = [as_lines(path).replace(b"\n", b"\r\n") for path in files]
    print(f"`scan` alone: {scan_ms(messages):.2f} ms of processor time a message\n")
    print("| Front | Workers | Per second | Without the generator | Main, ms | Workers, ms |")
    print("|---|--:|--:|--:|--:|--:|")
    for front in options.fronts:
        rounds = [[measure(front, n, messages) for n in (1, 2)] for _ in range(options.rounds)]
        one, two = (
            Run(*map(statistics.median, zip(*runs, strict=True)))
            for runs in zip(*rounds, strict=True)
        )
        for workers, run in enumerate((one, two), 1):
            print("| {} | {} | {:.0f} | {:.0f} | {:.2f} | {:.2f} |".format(front, workers, *run))
        ratios = (two.rate / one.rate, two.rate_without_generator / one.rate_without_generator)
        print("| {} | ratio | {:.2f} | {:.2f} | | |".format(front, *ratios), flush=True)


if __name__ == "__main__":
    main()
