"""The two canonical forms of a body (RFC 6376 sections 3.4.3 and 3.4.4), each made once.

dkimpy would make them anew for every signature, and takes seconds over a long run of blanks.
"""

import re
import threading


def with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


class BodyForms:
    def __init__(self, body: memoryview) -> None:
        self._body = body
        self._forms: dict[bool, bytes] = {}
        self._lock = threading.Lock()

    def get(self, relaxed: bool) -> bytes:
        with self._lock:
            if relaxed not in self._forms:
                self._forms[relaxed] = _canonical(bytes(self._body), relaxed)
            return self._forms[relaxed]


def _canonical(body: bytes, relaxed: bool) -> bytes:
    body = body.replace(b"\r\n", b"\n")
    if relaxed:
        body = re.sub(rb"  +", b" ", body.replace(b"\t", b" ")).replace(b" \n", b"\n")
    body = body.rstrip(b"\n").replace(b"\n", b"\r\n")
    return body + b"\r\n" if body or not relaxed else b""
