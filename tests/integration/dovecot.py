"""A private Dovecot on loopback, with a certificate from a test authority. Needs root."""

import os
import shutil
import ssl
import subprocess

from imapclient import IMAPClient
from integration.clients import program, run
from integration.harness import free_ports, is_listening, open_folder, wait_until

PASSWORD = "sésame ouvre-toi"


def certify(folder):
    """Make ca.pem, and server.pem for 127.0.0.1 under it."""
    for name, options in {
        "ca": ["-addext", "keyUsage=critical,keyCertSign"],
        "server": [
            *("-CA", folder / "ca.pem", "-CAkey", folder / "ca.key"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"),
        ],
    }.items():
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
        done = run("openssl", "req", "-x509", "-subj", f"/CN={name}", *key, *files, *options)
        assert not done.returncode, done.stderr


class Dovecot:
    """Any name logs in, with PASSWORD as its password or its OAuth token."""

    def __init__(self, settings=""):
        self.folder = folder = open_folder()
        self.port, self.plain_port = free_ports(2)
        self.ca, self.config = folder / "ca.pem", folder / "dovecot.conf"
        certify(folder)
        (folder / "home").mkdir()
        shutil.chown(folder / "home", "nobody")
        self.config.write_text(f"""
            base_dir = {folder}/run
            state_dir = {folder}/state
            log_path = {folder}/log
            protocols = imap
            listen = 127.0.0.1, 127.0.0.2
            ssl_cert = <{folder}/server.pem
            ssl_key = <{folder}/server.key
            auth_mechanisms = plain xoauth2 oauthbearer
            auth_failure_delay = 0
            mail_location = maildir:~/Maildir
            mail_fsync = never
            postmaster_address = postmaster@example.test
            passdb {{
              driver = static
              args = password={{PLAIN.HEX}}{PASSWORD.encode().hex()}
            }}
            userdb {{
              driver = static
              args = uid=nobody gid=nogroup home={folder}/home/%u allow_all_users=yes
            }}
            service anvil {{
              unix_listener anvil-auth-penalty {{
                mode = 0
              }}
            }}
            service imap-login {{
              inet_listener imap {{
                port = {self.plain_port}
              }}
              inet_listener imaps {{
                port = {self.port}
              }}
            }}
            {settings}
        """)

    def log_in(self, user):
        tls = ssl.create_default_context(cafile=self.ca)
        client = IMAPClient("127.0.0.1", self.port, ssl_context=tls, timeout=60)
        client.plain_login(user, PASSWORD)
        return client

    def admin(self, *arguments):
        done = run("doveadm", "-c", self.config, *arguments)
        assert not done.returncode, done.stderr

    def start(self):
        command = [program("dovecot"), "-F", "-c", self.config]
        self.process = subprocess.Popen(command, env={"PATH": os.defpath})
        wait_until(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)
