"""The spamd front, for spamc and for both of Exim's variants. One request a connection."""

import asyncio
import re
from typing import TYPE_CHECKING

from mailweir.marking import with_fields
from mailweir.protocols import ProtocolError, rspamd, spamd
from mailweir.server import log
from mailweir.server.clients import client_of
from mailweir.server.gateway import MIB, Delivery, Gateway, StoppedError, Verdict
from mailweir.server.intake import Intake
from mailweir.server.pool import JobError, TryLaterError
from mailweir.session import Session

if TYPE_CHECKING:
    from mailweir.classifier.learning import Label

_MAX_RETURNED = 256 * MIB  # PROCESS must hold all of a message. This is spamc's own ceiling.
_READ = 2**18
_HEADER_END = re.compile(rb"^\r?\n", re.M)
_CLASSES: "dict[str, Label]" = {"spam": "spam", "ham": "ham"}


async def converse(
    gateway: Gateway, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    client = client_of(writer.transport)
    buffer = bytearray()
    request = None
    try:
        while request is None:
            if not (data := await reader.read(_READ)):
                return
            buffer += data
            request = spamd.take_request(buffer)
        if request.verb in ("PING", "SKIP"):
            writer.write(spamd.PONG if request.verb == "PING" else b"")
            return
        limit = _MAX_RETURNED if request.verb == "PROCESS" else gateway.current.size_limit
        with Intake(limit, request.get("compress")) as intake:
            await _receive(reader, bytes(buffer), request.length, intake)
            if writer.transport.is_closing():  # We cut it off, which is no end of a message.
                return
            client.hold()
            if request.verb == "TELL":
                writer.write(await _tell(gateway, request, intake, client.peer))
            else:
                writer.write(await _scan(gateway, request, intake))
    except TryLaterError as error:
        writer.write(spamd.error(request, spamd.EX_TEMPFAIL, f"EX_TEMPFAIL {error}"))
    except ProtocolError as error:
        log.write("bad request", front="spamd", reason=str(error))
        writer.write(spamd.error(request, spamd.EX_PROTOCOL, f"EX_PROTOCOL {error}"))
        # To close with input unread would reset the connection, and the reply would be lost.
        writer.write_eof()
        client.expect()
        while await reader.read(_READ):
            pass


async def _receive(
    reader: asyncio.StreamReader, data: bytes, length: int | None, intake: Intake
) -> None:
    received = 0
    while True:
        intake.add(data if length is None else data[: length - received])
        received += len(data)
        if length is not None and received >= length:
            return
        if not (data := await reader.read(_READ)):
            if length is None:
                return
            raise ProtocolError(f"Content-length is {length}, but only {received} bytes came")


async def _scan(gateway: Gateway, request: spamd.Request, intake: Intake) -> bytes:
    if request.dialect == "RSPAMC":
        delivery = Delivery("rspamc", intake, *rspamd.read_session(request.headers))
        try:
            verdict = await gateway.scan(delivery)
        except StoppedError as error:
            # Exim takes an error for an outage, in which its rules may let mail pass.
            return rspamd.exim_reply(error.verdict.result, error.verdict.required, defer=True)
        return rspamd.exim_reply(verdict.result, verdict.required)
    if request.verb == "PROCESS" and intake.cut:
        text = f"EX_DATAERR PROCESS returns at most {intake.limit} bytes; use HEADERS"
        return spamd.error(request, spamd.EX_DATAERR, text)
    # The User header names whose settings to use, and proves no login.
    verdict = await gateway.scan(Delivery("spamd", intake, Session()))
    body = _body(request.verb, verdict, intake, gateway.current.config.senders.name)
    return spamd.reply(request, verdict.result, verdict.required, body)


def _body(verb: str, verdict: Verdict, intake: Intake, our_name: str) -> bytes | None:
    result = verdict.result
    if verb == "CHECK":
        return None
    if verb == "SYMBOLS":
        return ",".join(hit.name for hit in result.hits).encode()
    if verb in ("REPORT", "REPORT_IFSPAM"):
        return spamd.report(result, verdict.required) if verb == "REPORT" or result.spam else b""
    if intake.crowded_out:  # Only in watch-only mode. On an error spamc keeps its own copy.
        raise TryLaterError("The mail filter has no room for another large message")
    raw = intake.message()
    if verb == "HEADERS" and (blank := _HEADER_END.search(raw)):
        raw = raw[: blank.end()]
    return with_fields(raw, verdict.fields(), our_name, verdict.own_results)


async def _tell(
    gateway: Gateway, request: spamd.Request, intake: Intake, peer: str | None
) -> bytes:
    if not gateway.current.access.may_tell(peer):
        text = "TELL over TCP is off. Use a Unix socket, or set server.allow_tell"
        log.write("refused", front="spamd", peer=peer, reason=text)
        return spamd.error(request, spamd.EX_NOPERM, f"EX_NOPERM {text}")
    setting, removing = ("local" in request.get(name).lower() for name in ("set", "remove"))
    if not (setting or removing):  # "remote" asks for a report to a third party.
        return spamd.told(None)
    label: Label | None = (
        _CLASSES.get(request.get("message-class").lower()) if setting else "forget"
    )
    if label is None or (setting and removing) or not (intake.size or intake.crowded_out):
        raise ProtocolError("TELL takes a message, and Set with a Message-class, or else Remove")
    try:
        delivery = Delivery("spamd", intake, Session())
        outcome = await gateway.learn(delivery, label, request.get("user"))
    except JobError as error:
        return spamd.error(request, spamd.EX_IOERR, f"EX_IOERR {error}")
    return spamd.told(None if outcome == "unchanged" else "DidSet" if setting else "DidRemove")
