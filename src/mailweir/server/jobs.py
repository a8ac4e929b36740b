"""What a worker can be asked to do. A job and whatever its `run` returns must pickle."""

from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, TypeVar

import msgspec

from mailweir.config import Config
from mailweir.marking import own_results
from mailweir.result import Result, Skipped
from mailweir.scanner import Scanner
from mailweir.session import Session
from mailweir.watching import Watched, scan_and_watch

if TYPE_CHECKING:
    from mailweir.classifier.learning import Label, Outcome

Answer_co = TypeVar("Answer_co", covariant=True)


class Scanners:
    """A worker's scanner, and its variants with some checks left out."""

    def __init__(self, config: Config) -> None:
        self.whole = Scanner(config)
        self._variants = {frozenset[str](): self.whole}

    def without(self, checks: frozenset[str]) -> Scanner:
        if checks not in self._variants:
            config = self.whole.config
            changed = msgspec.structs.replace
            config = changed(config, checks=config.checks | dict.fromkeys(checks, False))
            if "attachments" in checks:
                files = changed(config.attachments, qr=False, pdf_links=False)
                config = changed(config, attachments=files)
            self._variants[checks] = Scanner(config)
        return self._variants[checks]


class Job(Protocol[Answer_co]):
    def run(self, scanners: Scanners) -> Answer_co: ...


class Scanned(msgspec.Struct, frozen=True, array_like=True):
    """All that a worker makes of a message. The main process never reads one itself."""

    result: Result
    own_results: int = 0  # See `marking.own_results`.
    watched: Watched | None = None


class Scan(msgspec.Struct, frozen=True, array_like=True):
    raw: bytes
    session: Session
    left_out: tuple[Skipped, ...] = ()  # Checks that must not run, and why.

    def run(self, scanners: Scanners) -> Scanned:
        scanner = scanners.whole
        if self.left_out:
            scanner = scanners.without(frozenset(each.check for each in self.left_out))
        if scanner.config.abuse.observe:
            result, watched = scan_and_watch(scanner, self.raw, self.session)
        else:
            result, watched = scanner.scan(self.raw, self.session), None
        if self.left_out:
            result = replace(result, skipped=(*self.left_out, *result.skipped))
        own = own_results(self.raw, self.session, scanner.config.senders)
        return Scanned(result, own, watched)


class Learn(msgspec.Struct, frozen=True):
    raw: bytes
    label: "Label"
    session: Session
    teacher: str

    def run(self, scanners: Scanners) -> "Outcome":
        return scanners.whole.learn(self.raw, self.label, self.session, self.teacher)
