"""Builders for the small messages that tests are made of."""

from email.message import EmailMessage
from pathlib import Path

import pytest

from mailweir import Scanner

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the corpus is not beside the checkout"
)

NOTE = (
    "Thanks for the notes from Monday. I went through the second chapter again and moved the "
    "table to the appendix, as we agreed. See you on Thursday."
)


def mail(text=NOTE, *, html=None, subject="Notes", sender="a@example.org", files=(), **headers):
    """Build a well-formed message. `files` holds (name, type, bytes); Reply_To means Reply-To."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, "b@example.com", subject
    for name, value in headers.items():
        del message[name.replace("_", "-")]
        message[name.replace("_", "-")] = value
    if text is None:
        message.set_content(html, subtype="html")
    else:
        message.set_content(text)
        if html is not None:
            message.add_alternative(html, subtype="html")
    for name, kind, data in files:
        message.add_attachment(data, *kind.split("/"), filename=name)
    return message.as_bytes()


def hits(raw, session=None, **settings):
    """Scan, and return each symbol's detail. A crashed check would pass every empty row."""
    result = Scanner(settings).scan(raw, session)
    assert not result.skipped
    return {hit.name: hit.detail for hit in result.hits}
