"""The files and commands of docs/dovecot.md, on a real Dovecot beside a real mailweir."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from integration.clients import lacking, program, run
from integration.dovecot import Dovecot
from integration.harness import Server, open_folder, wait_until

from support import ROOT, mail

PAGE = (ROOT / "docs/dovecot.md").read_text()
DELIVER = "/usr/lib/dovecot/dovecot-lda"


@pytest.fixture
def site(as_root):
    program("sievec")
    program("curl")
    if not Path(DELIVER).exists():
        lacking("dovecot-lda is not installed")
    etc = open_folder()
    with Server() as server:
        page = PAGE.replace("/etc/dovecot", str(etc)).replace(":11333", f":{server.http}")
        for name, text in re.findall(r"^`(/\S+)`:\n\n```\w+\n(.*?)```", page, re.S | re.M):
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
        with Dovecot(f"!include {etc}/conf.d/*.conf") as dovecot:
            commands = re.search(r"Then, as root.*?```sh\n(.*?)```", page, re.S)[1]
            commands = re.sub(r"(sievec|doveadm) ", rf"\1 -c {dovecot.config} ", commands)
            env = os.environ | {"MAILWEIR_STATE": str(server.folder / "state")}
            subprocess.run(["sh", "-ec", commands.replace("vmail", "nogroup")], env=env, check=True)
            yield dovecot, server
    shutil.rmtree(etc)


def test_the_recipe(site):
    dovecot, server = site

    def deliver(raw):
        assert not run(DELIVER, "-c", dovecot.config, "-d", "ana@example.test", raw=raw).returncode

    def move(subject, source, target):
        client.select_folder(source)
        (uid,) = client.search(["SUBJECT", subject])
        client.move(uid, target)

    def taught():
        command = ["-m", "mailweir", "teachers", "--json", f"--config={server.config}"]
        rows = map(json.loads, run(sys.executable, *command).stdout.splitlines())
        return [(row["teacher"], row["ham"], row["spam"]) for row in rows]

    for subject in ("wrongly tagged", "rightly tagged"):
        deliver(mail(subject=subject, X_Spam_Flag="YES"))
    for subject in ("missed", "late"):
        deliver(mail(subject=subject))
    with dovecot.log_in("ana@example.test") as client:
        client.create_folder("Trash")
        client.append("Junk", mail(subject="uploaded"))
        move("rightly tagged", "Junk", "Trash")
        assert taught() == []
        move("missed", "INBOX", "Junk")
        move("wrongly tagged", "Junk", "INBOX")
        assert taught() == [("ana@example.test", 1, 1)]
        move("missed", "Junk", "INBOX")
        assert taught() == [("ana@example.test", 2, 0)]
        assert "Error" not in (dovecot.folder / "log").read_text()

        server.stop()
        move("late", "INBOX", "Junk")
        client.select_folder("Junk")
        assert len(client.search(["SUBJECT", "late", "UNDELETED"])) == 1
        wait_until(lambda: "curl: (7)" in (dovecot.folder / "log").read_text(), 10)
