"""Public bug reports against other filters, rebuilt as small messages beside the corpus."""

import json

import pytest

from mailweir import Scanner
from support import SHARED, needs_shared

pytestmark = needs_shared
INDEX = SHARED / "cases/cases.jsonl"
CASES = [json.loads(line) for line in INDEX.read_text().splitlines()] if INDEX.exists() else []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_case(case):
    raw, expect = (INDEX.parent / case["file"]).read_bytes(), case["expect"]
    scanner = Scanner()
    message, result = scanner.read(raw), scanner.scan(raw)
    assert not result.skipped
    holds = {
        "spam": lambda wanted: result.spam == wanted,
        "subject": lambda wanted: message.subject == wanted,
        "text_has": lambda texts: all(text in message.text for text in texts),
        "text_lacks": lambda texts: not any(text in message.text for text in texts),
        "link_hosts": lambda hosts: set(hosts) <= {link.host for link in message.links},
        "attachment_names": lambda names: set(names) <= {a.name for a in message.attachments},
    }
    assert [key for key, wanted in expect.items() if not holds[key](wanted)] == []
