"""Run over every message that paths name: streamed, in order, in one process or several."""

import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from mailweir.cli import complain
from mailweir.config import Config
from mailweir.errors import MailweirError, describe
from mailweir.mailbox.paths import Mail, find_mail
from mailweir.result import Result
from mailweir.scanner import Scanner
from mailweir.session import Session

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")

_JOB_MESSAGES, _JOB_BYTES = 64, 2**21
_JOBS_AHEAD = 3  # For each process: enough to keep it busy, and all the mail that is in memory.
_worker: Scanner


class Batch:
    """Reports what it cannot read as it goes, and remembers that it failed."""

    def __init__(self) -> None:
        self.failed = False

    def fail(self, source: str, reason: str) -> None:
        self.failed = True
        complain(f"{source}: {reason}")

    def mail(self, paths: Iterable[str], subfolders: bool = True) -> Iterator[Mail]:
        for item in find_mail(paths, subfolders):
            if isinstance(item, Mail):
                yield item
            elif item.is_error:
                self.fail(item.source, item.reason)
            else:
                complain(f"{item.source}: {item.reason}")

    def each(self, mail: Iterable[Mail], work: Callable[[bytes], T]) -> Iterator[tuple[str, T]]:
        for source, raw in mail:
            try:
                done = work(raw)
            except Exception as error:
                self.fail(source, describe(error))
            else:
                yield source, done


def scan_all(
    mail: Iterable[Mail], config: Config, session: Session, jobs: int
) -> Iterator[tuple[str, Result]]:
    if jobs == 1:
        scanner = Scanner(config)
        yield from ((source, scanner.scan(raw, session)) for source, raw in mail)
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pending: deque[Future[list[tuple[str, Result]]]] = deque()
    try:
        with ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=(config,)) as pool:
            for job in _jobs(mail):
                pending.append(pool.submit(_scan_job, job, session))
                if len(pending) >= _JOBS_AHEAD * jobs:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
    except BrokenProcessPool:
        raise MailweirError("a scanning process was killed, so the results stop here") from None


def _jobs(mail: Iterable[Mail]) -> Iterator[list[Mail]]:
    job: list[Mail] = []
    size = 0
    for item in mail:
        job.append(item)
        size += len(item.raw)
        if len(job) >= _JOB_MESSAGES or size >= _JOB_BYTES:
            yield job
            job, size = [], 0
    if job:
        yield job


def _start_worker(config: Config) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops the work.
    _worker = Scanner(config)


def _scan_job(job: list[Mail], session: Session) -> list[tuple[str, Result]]:
    return [(source, _worker.scan(raw, session)) for source, raw in job]
