"""The milter front: follows an SMTP session, and at each message's end edits or refuses it."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass, field

from mailweir.marking import is_forged, with_fields
from mailweir.protocols import ProtocolError, milter
from mailweir.protocols.envelope import mailbox
from mailweir.server.clients import client_of
from mailweir.server.gateway import Delivery, Gateway, Verdict
from mailweir.server.intake import Intake
from mailweir.server.pool import TryLaterError
from mailweir.session import Session

# The mail server says nothing while its own client is slow, as in a long upload.
_SMTP_PATIENCE = 7_200.0
_MAX_RECIPIENTS = 10_000
_EDITED = re.compile(rb"x-spam[a-z-]{0,10}|authentication-results|subject")
_FIELD_END = re.compile(rb"\n(?![ \t])")
# Those that come with a message, the latest first.
_MACRO_STAGES = (milter.END, milter.END_OF_HEADER, milter.DATA, milter.RCPT, milter.MAIL)


@dataclass(slots=True)
class _Transaction:
    intake: Intake
    begun: bool = False
    mail_from: str | None = None
    opening: Session = field(default_factory=Session)  # As it was at MAIL.
    recipients: list[str] = field(default_factory=list)
    macros: dict[int, bytes] = field(default_factory=dict)  # Unread, by event.
    in_body: bool = False
    seen: Counter[bytes] = field(default_factory=Counter)  # Of the fields that may be edited.
    forged: list[tuple[bytes, int]] = field(default_factory=list)
    subject: bytes | None = None


async def converse(
    gateway: Gateway, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    client = client_of(writer.transport)
    conversation = _Conversation(gateway)
    buffer = bytearray()
    try:
        while data := await reader.read(2**18):
            buffer += data
            for command, payload in milter.take_packets(buffer):
                if command == milter.QUIT:
                    return
                if command == milter.END:
                    client.hold()
                    reply = await conversation.end(payload)
                    client.expect()
                else:
                    reply = await conversation.step(command, payload)
                if reply:
                    writer.write(reply)
                    await writer.drain()
            if not (buffer or conversation.mail.intake.size):
                client.expect(_SMTP_PATIENCE, idle=not conversation.mail.begun)
    finally:
        conversation.mail.intake.close()


def _deferral(reason: str) -> bytes:
    return milter.refusal(f"451 4.7.1 {reason}. Try again later")


class _Conversation:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.agreed: milter.Terms | None = None
        self.ip: str | None = None
        self.helo: str | None = None
        self.mail = _Transaction(Intake(gateway.current.size_limit))

    @property
    def terms(self) -> milter.Terms:
        if self.agreed is None:
            raise ProtocolError("a milter connection must begin with the negotiation")
        return self.agreed

    async def step(self, command: int, data: bytes) -> bytes:
        """Take in a packet before the end of the message, and return the reply if one is due."""
        if command == milter.NEGOTIATE:
            self.agreed = milter.negotiate(data)
            return self.agreed.reply
        terms, mail = self.terms, self.mail
        match command:
            case milter.HEADER:
                self._header(*milter.header(data))
            case milter.MACROS:
                if data:
                    mail.macros[data[0]] = data
            case milter.BODY | milter.END_OF_HEADER:
                self._body(data)
            case milter.CONNECT:
                self.ip, self.helo = milter.client_ip(data), None
            case milter.HELO:
                self.helo = milter.strings(data)[0]
            case milter.MAIL:
                mail.begun, mail.mail_from = True, mailbox(milter.strings(data)[0])
                mail.opening = self.envelope()[0]
                # Not at RCPT, where only the addresses that exist would get our answer.
                answer = await self.gateway.warden.admit(mail.opening)
                if answer and not answer.hold:
                    self._next_message()
                    return _deferral(answer.text)
            case milter.RCPT:
                await self._recipient(mailbox(milter.strings(data)[0]))
            case milter.ABORT:  # It also follows a finished message, so the client stays.
                self._next_message()
            case milter.QUIT_AND_REUSE:
                self.ip = self.helo = None
                self._next_message()
            case milter.DATA | milter.UNKNOWN:
                pass
            case _:
                raise ProtocolError(f"unknown milter command {command:#04x}")
        return milter.CONTINUE if command in terms.answered else b""

    def envelope(self) -> tuple[Session, str | None]:
        """Return the session and the queue id, as far as they are known."""
        macros: dict[str, str] = {}
        for stage in _MACRO_STAGES:
            found = milter.macros(self.mail.macros.get(stage, b""))
            macros = found | {name: value for name, value in macros.items() if value}
        session = Session(
            ip=self.ip,
            helo=self.helo,
            mail_from=self.mail.mail_from,
            rcpt=tuple(self.mail.recipients),
            user=macros.get("auth_authen") or None,
        )
        return session, macros.get("i") or None

    async def end(self, last_chunk: bytes) -> bytes:
        terms = self.terms
        self._body(last_chunk)
        try:
            verdict = await self.gateway.scan(
                Delivery("milter", self.mail.intake, *self.envelope())
            )
            if verdict.rejection:
                return milter.refusal(f"550 5.7.1 {verdict.rejection}")
            if verdict.hold and not terms.may_hold:
                return _deferral(verdict.hold)
            held = milter.quarantine(verdict.hold) if verdict.hold else b""
            return self._edits(terms, verdict) + held + milter.CONTINUE
        except TryLaterError as error:
            return _deferral(str(error))
        finally:
            self._next_message()

    async def _recipient(self, address: str) -> None:
        mail, warden = self.mail, self.gateway.warden
        status = milter.refused_with(mail.macros.get(milter.RCPT, b""))
        if status is None:
            if len(mail.recipients) < _MAX_RECIPIENTS:
                mail.recipients.append(address)
            await warden.tried("milter", mail.opening, [address], ())
        elif status in ("5.1.1", "4.1.1"):  # RFC 3463 section 3.2: there is no such mailbox.
            await warden.tried("milter", mail.opening, (), [address])

    def _header(self, name: bytes, value: bytes) -> None:
        mail = self.mail
        mail.intake.add(self.terms.header_line(name, value))
        if not _EDITED.fullmatch(key := name.strip().lower()):
            return
        mail.seen[key] += 1
        if key == b"subject" and mail.subject is None:
            mail.subject = value
        elif is_forged(key.decode(), value.decode("latin-1"), self._our_name):
            mail.forged.append((key, mail.seen[key]))

    def _body(self, chunk: bytes) -> None:
        if not self.mail.in_body:
            self.mail.in_body = True
            self.mail.intake.add(b"\r\n")
        self.mail.intake.add(chunk)

    def _edits(self, terms: milter.Terms, verdict: Verdict) -> bytes:
        # Each edit applies at once: so the last forged field goes first, and all before ours come.
        edits = [terms.delete(name, index) for name, index in reversed(self.mail.forged)]
        tag = self.gateway.current.settings.subject_tag.strip().encode()
        if tag and verdict.result.spam:
            subject = (self.mail.subject or b"").lstrip().replace(b"\r\n", b"\n")
            if self.mail.subject is None:
                edits.append(terms.insert_on_top(b"Subject", tag))
            elif not subject.startswith(tag):
                edits.append(terms.change(b"Subject", 1, tag + b" " + subject))
        # On top, where a DKIM signature does not look (RFC 6376 section 5.4.2).
        for line in reversed(_FIELD_END.split(with_fields(b"", verdict.fields()))[:-1]):
            name, _, value = line.partition(b":")
            edits.append(terms.insert_on_top(name, value.removeprefix(b" ")))
        return b"".join(edits)

    @property
    def _our_name(self) -> str:
        return self.gateway.current.config.senders.name

    def _next_message(self) -> None:
        self.mail.intake.close()
        self.mail = _Transaction(Intake(self.gateway.current.size_limit))
