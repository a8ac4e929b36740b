"""The engine: reads a message once, runs the checks, adds up their points and picks the action.

Questions to DNS go out first, and are answered while the other checks run.
A check that raises scores nothing and is named under `skipped`. `scan` learns nothing.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from mailweir.checks.base import Check, Finding
from mailweir.checks.inquiry import Inquiry, Remote
from mailweir.checks.site_brands import table_with
from mailweir.config import Config, load_config, parse_config
from mailweir.errors import describe
from mailweir.message import Message, read_message
from mailweir.result import (
    About,
    Action,
    Attested,
    Cancel,
    Estimate,
    Group,
    Hit,
    Proved,
    Result,
    Skipped,
)
from mailweir.session import Session

if TYPE_CHECKING:
    from mailweir.classifier.learning import Example, Label, Outcome

_NO_SESSION = Session()
_points = attrgetter("points")
# RFC 5321 section 4.5.1 and RFC 2142: these must stay reachable, also for reports that quote spam.
_ROLE_MAILBOXES = ("postmaster", "abuse")


class Judgement(Struct, frozen=True):
    """What a result was made of."""

    message: Message
    session: Session  # As at the site's border.
    findings: list[Finding]


class Scanner:
    """Judges messages under one set of settings. Threads may share it."""

    def __init__(
        self, config: Config | Mapping[str, Any] | str | os.PathLike[str] | None = None
    ) -> None:
        if isinstance(config, Mapping):
            config = parse_config(config)
        self.config = config if isinstance(config, Config) else load_config(config)
        self.checks = [check for check in self.config.all_checks() if self.config.is_on(check)]
        self._symbols = {symbol.name: symbol for check in self.checks for symbol in check.symbols}

    def scan(self, raw: bytes, session: Session | None = None) -> Result:
        return self.examine(raw, session or _NO_SESSION)[0]

    def examine(self, raw: bytes, session: Session) -> tuple[Result, Judgement | None]:
        """Scan, and also return what the result was made of if the message could be read."""
        if not isinstance(raw, bytes | bytearray | memoryview):
            raise TypeError(f"scan takes the message as bytes, not {type(raw).__name__}")
        try:
            message, unread = self._read(bytes(raw))
        except Exception as error:
            failure = Skipped("reading", describe(error))
            return Result(0.0, "accept", None, None, (), (failure,)), None
        result, judgement = self._judge(message, session)
        return replace(result, skipped=(*unread, *result.skipped)) if unread else result, judgement

    def with_hit(self, judgement: Judgement, hit: Hit) -> Result:
        """Add up again, with evidence that a scan cannot find by itself."""
        return self._result([*judgement.findings, hit], judgement.message, judgement.session)

    def read(self, raw: bytes) -> Message:
        """Return the message as the checks see it, with the links of its PDFs and QR codes."""
        return self._read(raw)[0]

    def _read(self, raw: bytes) -> tuple[Message, list[Skipped]]:
        message = read_message(raw)
        if not message.attachments:
            return message, []
        settings = self.config.attachments
        try:
            from mailweir.files.links import with_file_links

            message, unread = with_file_links(message, settings.qr, settings.pdf_links)
        except Exception as error:
            unread = [describe(error)]
        return message, [Skipped("file_links", reason) for reason in unread]

    def judge(self, message: Message, session: Session = _NO_SESSION) -> Result:
        return self._judge(message, session)[0]

    def _judge(self, message: Message, session: Session) -> tuple[Result, Judgement]:
        findings: list[Finding] = [Skipped("reading", limit.reason) for limit in message.limits]
        inquiry = Inquiry(message, session, self.config.senders, self.config.dns)
        session = inquiry.session
        if inquiry.is_internal:
            findings.append(Cancel(About.SENDER))
        checks = []
        for check in self.checks:
            try:
                if isinstance(check, Remote):
                    if check.needs_client and inquiry.client is None:
                        continue
                    check.start(inquiry)
                checks.append(check)
            except Exception as error:
                findings.append(Skipped(check.name, describe(error)))
        result = None
        for check in checks:
            try:
                if isinstance(check, Check):
                    found = list(check.run(message, session))
                elif isinstance(check, Remote):
                    found = list(check.run(inquiry))
                else:
                    result = result or self._result(findings, message, session)
                    found = list(check.run(message, session, result))
            except Exception as error:
                found = [Skipped(check.name, describe(error))]
            if found:
                findings += found
                result = None
        result = result or self._result(findings, message, session)
        return result, Judgement(message, session, findings)

    def proved(self, message: Message, session: Session | None = None) -> str | None:
        """Return the address in From, in lower case, if the sender proves the right to use it."""
        if not any(check.name == "authentication" for check in self.checks):
            return None
        inquiry = Inquiry(message, session or _NO_SESSION, self.config.senders, self.config.dns)
        try:
            inquiry.start_verification()
            return inquiry.proved()
        except Exception:  # As in a scan, a failure proves nothing.
            return None

    def learn(
        self, raw: bytes, label: "Label", session: Session | None = None, teacher: str = ""
    ) -> "Outcome":
        """Teach the site's model one message. `teacher` names the user who said so, if any."""
        (outcome,) = self.teach([self.example(raw, session)], label, teacher)
        return outcome

    def example(self, raw: bytes, session: Session | None = None) -> "Example":
        """Return what a message would teach. Unlike the message, this can wait in a long list."""
        from mailweir.checks.teaching import example_of

        message = self.read(raw)
        return example_of(message, table_with(self.config.brands), self.proved(message, session))

    def teach(
        self, examples: Iterable["Example"], label: "Label", teacher: str = ""
    ) -> Counter["Outcome"]:
        """Teach many messages, at far less cost than one by one."""
        from mailweir.classifier.learning import Lesson, teach

        lesson = Lesson(label, teacher, self.config.classifier.most_per_user)
        teach(self.config.state_folder, examples, lesson)
        return lesson.outcomes

    def _result(self, findings: list[Finding], message: Message, session: Session) -> Result:
        found: defaultdict[type, list[Any]] = defaultdict(list)
        for finding in findings:
            found[type(finding)].append(finding)
        hits = self._scored(found[Hit], found[Cancel])
        clauses = [each.clause for each in found[Attested]]
        score = round(sum(map(_points, hits), 0.0), 2)
        return Result(
            score,
            self._action(score, hits, message, session),
            message.language,
            found[Estimate][0].probability if found[Estimate] else None,
            tuple(hits),
            tuple(found[Skipped]),
            found[Proved][0].address if found[Proved] else None,
            "; ".join([self.config.senders.name, *clauses]) if clauses else None,
        )

    def _scored(self, hits: list[Hit], cancels: list[Cancel]) -> list[Hit]:
        """Apply the site's points and the groups' caps. A symbol counts once, strongest first."""
        points = self.config.points
        if points:
            hits = [replace(h, points=points[h.name]) if h.name in points else h for h in hits]
        scored: dict[str, Hit] = {}
        spent: defaultdict[tuple[Group, bool], float] = defaultdict(float)
        for hit in sorted(hits, key=lambda hit: -abs(hit.points)):
            symbol = self._symbols[hit.name]
            if hit.name in scored:
                continue
            if cancels and any(symbol.is_cancelled_by(each, hit.points) for each in cancels):
                continue
            if group := symbol.group:
                side = (group, hit.points > 0)
                # A site that sets one symbol above its group's cap means it.
                cap = max(group.cap, abs(points.get(hit.name, 0.0)))
                size = round(max(0.0, min(abs(hit.points), cap - spent[side])), 2)
                spent[side] += size
                if size != abs(hit.points):
                    hit = Hit(hit.name, size if hit.points > 0 else 0.0 - size, hit.detail)
            scored[hit.name] = hit
        return sorted(scored.values(), key=_points, reverse=True)

    def _action(self, score: float, hits: list[Hit], message: Message, session: Session) -> Action:
        if score < self.config.thresholds.tag:
            return "accept"
        if score < self.config.thresholds.reject:
            return "tag"
        hard = any(hit.points > 0 and self._symbols[hit.name].hard for hit in hits)
        return "reject" if hard and not _is_for_role(message, session) else "tag"


def _is_for_role(message: Message, session: Session) -> bool:
    # A sender can write anything in To, so the header counts only where there is no envelope.
    recipients = session.rcpt or message.headers.raw("to").decode("latin-1").split(",")
    mailboxes = (each.rpartition("<")[2].partition("@")[0].strip(' >"') for each in recipients)
    return any(mailbox.partition("+")[0].lower() in _ROLE_MAILBOXES for mailbox in mailboxes)


@cache
def _default_scanner() -> Scanner:
    return Scanner()


def scan(raw: bytes, session: Session | None = None) -> Result:
    """Judge one message under the settings that MAILWEIR_CONFIG names, or the defaults."""
    return _default_scanner().scan(raw, session)
