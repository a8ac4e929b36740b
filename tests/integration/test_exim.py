"""A real Exim, with each variant of its `spam` condition."""

import shutil
import subprocess

import pytest
from integration.clients import GTUBE, HAM, SPAM, program, swaks
from integration.harness import free_ports, is_listening, open_folder, wait_until

from mailweir import Session, scan

LOCAL = Session(
    ip="127.0.0.1", helo="mx.example.org", mail_from="a@example.org", rcpt=("bob@example.test",)
)

CONFIGURATION = """\
exim_user = nobody
exim_group = nogroup
queue_only
keep_environment =
primary_hostname = mx.example.test
spool_directory = {folder}/spool
log_file_path = {folder}/spool/%slog
tls_advertise_hosts =
spamd_address = 127.0.0.1 {port} {variant}
acl_smtp_rcpt = accept
acl_smtp_data = data
begin acl
data:
  deny spam = nobody
       message = score $spam_score, $spam_action, $spam_report
  accept
"""


@pytest.fixture(scope="module", params=["", "variant=rspamd"])
def exim(request, server, as_root):
    folder, (port,) = open_folder(), free_ports(1)
    (folder / "spool").mkdir()
    shutil.chown(folder / "spool", "nobody")
    text = CONFIGURATION.format(folder=folder, port=server.spamd, variant=request.param)
    (folder / "exim.conf").write_text(text)
    command = [program("exim4"), "-C", folder / "exim.conf", "-bdf", "-oX", f"127.0.0.1.{port}"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port))
            yield port, request.param
        finally:
            process.terminate()
    shutil.rmtree(folder)


def test_ham_is_accepted(exim, server):
    port, variant = exim
    reply = swaks(port, HAM)
    assert reply.startswith("250 OK id=")
    if variant:  # Only this one carries the session.
        queue_id = reply.partition("=")[2]
        (line,) = wait_until(lambda: [x for x in server.log("message") if queue_id in x.values()])
        assert line["ip"] == "127.0.0.1"


def test_spam_has_its_score_and_report(exim):
    port, variant = exim
    # Exim adds this field before it asks, and the classifier counts the hops.
    received = b"Received: from [127.0.0.1] (helo=mx.example.org) by mx.example.test\n"
    result = scan(received + SPAM, LOCAL if variant else None)
    reply = swaks(port, SPAM)
    assert reply.startswith(
        f"550-score {result.score:.1f}, {'add header' if variant else 'reject'}"
    )
    assert all(hit.name in reply for hit in result.hits)


def test_gtube_is_to_be_rejected(exim):
    reply = swaks(exim[0], GTUBE)
    assert ", reject, " in reply
    assert "GTUBE" in reply
