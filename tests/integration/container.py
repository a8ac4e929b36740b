"""This machine's programs, booted under a systemd of their own by systemd-nspawn.

The container has only loopback, its writes are thrown away, and none of the machine's own
services is enabled in it.
"""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
from integration.clients import program
from integration.harness import open_folder, wait_until

_EMPTY = "/etc/systemd/system /opt /usr/local /var/lib /var/log /var/mail /var/spool".split()


@contextmanager
def booted(folders, env):
    """Yield a function that runs a script as root. `folders` maps places in it to ours."""
    top = open_folder()
    root = top / "root"
    for name in ("usr", "etc", "var"):
        (root / name).mkdir(parents=True)
    for link in (each for each in Path("/").glob("[bls]*") if each.is_symlink()):
        (root / link.name).symlink_to(link.readlink())
    command = [
        program("systemd-nspawn"),
        f"--directory={root}",
        f"--machine={top.name.replace('_', '0')}",
        *("--register=no", "--keep-unit", "--private-network", "--console=pipe", "--quiet"),
        *("--resolv-conf=off", "--link-journal=no", "--kill-signal=SIGKILL"),
        *(f"--overlay=/{name}::/{name}" for name in ("usr", "etc", "var")),
        *(f"--tmpfs={place}:mode=755" for place in _EMPTY),
        "--bind-ro=/var/lib/dpkg/status",
        *(f"--bind-ro={ours}:{place}" for place, ours in folders.items()),
        *("/lib/systemd/systemd", "--unit=basic.target"),
    ]
    env = env | {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root"}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as nspawn:

        def first_process():
            assert nspawn.poll() is None
            children = psutil.Process(nspawn.pid).children()
            return next((each for each in children if each.name() == "systemd"), None)

        def shell(script):
            enter = [program("nsenter"), "--all", f"--target={init.pid}", "sh", "-ec", script]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            return subprocess.run(enter, env=env, stdin=subprocess.DEVNULL, timeout=300, **pipes)

        try:
            init = wait_until(first_process)
            wait_until(lambda: not shell("systemctl is-active basic.target").returncode)
            yield shell
        finally:
            nspawn.terminate()
            nspawn.wait()
            shutil.rmtree(top)
