"""DKIM signatures (RFC 6376, 8301, 8463) and ARC chains (RFC 8617), by dkimpy."""

import logging
import re
from collections import Counter
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import dkim
from dkim import canonicalization

from mailweir.auth.outcome import Outcome
from mailweir.clients.dns import Lookups, UnansweredError
from mailweir.message import limits
from mailweir.message.headers import FIELD
from mailweir.message.hosts import ascii_host
from mailweir.message.mime import header_end, header_start

MAX_SEALS = 10
_MAX_SIGNATURE = 4_096  # Bytes. dkimpy's patterns are not linear.
_MAX_KEY = 2_000  # Characters: room for 8,192 bits.
_MAX_EXPONENT = 2**64  # Real keys use 65,537; a huge one costs seconds.
_SHOWN_ONCE = (b"subject", b"content-type", b"content-transfer-encoding", b"reply-to")

_QUIET = logging.Logger("mailweir.dkim", logging.CRITICAL)  # dkimpy would log the sender's text.


def _relaxed_body(body: bytes) -> bytes:
    body = re.sub(rb"  +", b" ", body.replace(b"\t", b" ")).replace(b" \r\n", b"\r\n")
    return bytes(canonicalization.correct_empty_body(canonicalization.strip_trailing_lines(body)))


# The same output as dkimpy's own, which takes seconds over a long run of blanks.
canonicalization.Relaxed.canonicalize_body = staticmethod(_relaxed_body)


class Signature(NamedTuple):
    name: bytes
    value: bytes
    domain: str
    key_name: str


class Seal(NamedTuple):
    domain: str
    results: str  # Its ARC-Authentication-Results.


class Chain(NamedTuple):
    result: str
    seals: tuple[Seal, ...] = ()  # Of a valid chain, the newest first.


class SignedMessage:
    """A message as it was on the wire. Header and body part where the reader parts them."""

    def __init__(self, raw: bytes, lookups: Lookups) -> None:
        start = header_start(raw)
        end, body_start = header_end(raw, start, len(raw))
        self._raw_body = memoryview(raw)[body_start:]
        self._lookups = lookups
        self._fields = [
            (field[1], _with_crlf(field[2] + b"\n"))
            for field in islice(FIELD.finditer(raw[start:end]), limits.HEADERS.most)
        ]

    @cached_property
    def _body(self) -> bytes:
        return _with_crlf(bytes(self._raw_body))

    def signatures(self, *names: bytes) -> list[Signature]:
        found = []
        for name, value in self._fields:
            if name.lower() in names:
                domain, selector = ascii_host(_tag(value, b"d")), _tag(value, b"s")
                found.append(Signature(name, value, domain, f"{selector}._domainkey.{domain}"))
        return found

    def verify(self, signature: Signature) -> Outcome:
        domain = signature.domain
        try:
            if len(signature.value) > _MAX_SIGNATURE:
                raise dkim.ValidationError("the signature is too long")
            tags = dkim.parse_tag_value(signature.value)
            dkim.validate_signature_fields(tags)
            signed = [name.strip().lower() for name in tags[b"h"].split(b":")]
            if b"from" not in signed:  # RFC 6376 section 6.1.1.
                raise dkim.ValidationError("From is not signed")
            if tags[b"a"] == b"rsa-sha1":  # RFC 8301 section 3.1.
                raise dkim.ValidationError("SHA-1 is no longer accepted")
            if not (key := self._key(signature.key_name)):
                raise dkim.ValidationError(f"no usable key at {signature.key_name}")
            try:
                valid = self._loaded(dkim.DKIM).verify_sig(
                    tags, signed, signature[:2], lambda name, timeout: key
                )
            except dkim.ValidationError:
                return Outcome("fail", domain, "the body was changed")
        except UnansweredError:
            raise
        except dkim.DKIMException as error:
            return Outcome("permerror", domain, str(error))
        except Exception:  # dkimpy lets many kinds escape on malformed input.
            return Outcome("permerror", domain, "the signature is malformed")
        if not valid:
            return Outcome("fail", domain, "it does not match the header")
        return Outcome("pass", domain, partial=self._has_unsigned_additions(tags))

    def chain_signatures(self) -> list[Signature]:
        return self.signatures(b"arc-seal", b"arc-message-signature")

    def verify_chain(self) -> Chain:
        parts = self.chain_signatures()
        if len(parts) > 2 * MAX_SEALS or any(len(part.value) > _MAX_SIGNATURE for part in parts):
            return Chain("fail")
        for part in parts:
            self._lookups.ask(part.key_name, "TXT")
        try:
            status, sets, _ = self._loaded(dkim.ARC).verify(
                lambda name, timeout: self._key(name.decode("latin-1"))
            )
        except UnansweredError:
            raise
        except Exception:  # As above.
            return Chain("fail")
        if status != dkim.CV_Pass:
            return Chain("fail")
        seals = (
            Seal(each["as-domain"].decode("latin-1").lower(), each["aar-value"].decode("latin-1"))
            for each in sets
        )
        return Chain("pass", tuple(seals))

    def _loaded(self, verifier_class: Any) -> Any:
        verifier = verifier_class(logger=_QUIET)
        verifier.headers, verifier.body = self._fields, self._body
        return verifier

    def _key(self, name: str) -> bytes | None:
        for record in self._lookups.get(name, "TXT")[:3]:
            if len(record) <= _MAX_KEY and _is_sound_key(key := record.encode("latin-1")):
                return key
        return None

    def _has_unsigned_additions(self, tags: dict[bytes, bytes]) -> bool:
        """Find text after `l=`, or a second Subject (RFC 6376 sections 8.2 and 8.15)."""
        counts = Counter(name.lower() for name, _ in self._fields)
        if any(counts[name] > 1 for name in _SHOWN_ONCE):
            return True
        if b"l" not in tags:
            return False
        policy = canonicalization.CanonicalizationPolicy.from_c_value(tags.get(b"c"))
        return bool(policy.canonicalize_body(self._body)[int(tags[b"l"]) :].strip())


def _is_sound_key(record: bytes) -> bool:
    try:
        key, _, kind, _ = dkim.evaluate_pk(b"", record)
    except Exception:  # A revoked key is empty, and that too is an error of no fixed kind.
        return False
    return bool(key) and (kind != b"rsa" or key["publicExponent"] < _MAX_EXPONENT)


def _tag(value: bytes, name: bytes) -> str:
    found = re.search(rb"(?:^|;)\s*+" + name + rb"\s*+=\s*+([^;\s]*+)", value[:_MAX_SIGNATURE])
    return found[1].decode(errors="replace") if found else ""


def _with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
