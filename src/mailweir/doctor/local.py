"""What needs no other program: the models, the state folder, the token and a scan."""

import os
import shlex
import shutil
import stat
import tempfile
from collections.abc import Iterator
from functools import partial

import msgspec

from mailweir.checks import gtube
from mailweir.checks.llm_settings import LlmSettings
from mailweir.classifier import site
from mailweir.classifier.following import FILE_NAME
from mailweir.classifier.model_arrays import read_model
from mailweir.classifier.model_file import BUNDLED
from mailweir.config import Config
from mailweir.doctor.report import Note, Probe
from mailweir.scanner import Scanner
from mailweir.server.tokens import read_token, token_path

_LEAST_FREE = 100 * 2**20  # Each lesson writes a whole new copy of the site's model.


def letter(text: str) -> bytes:
    head = "From: doctor@mailweir.invalid\r\nTo: test@mailweir.invalid\r\nSubject: A test\r\n"
    return f"{head}\r\n{text}\r\n".encode()


GTUBE_MESSAGE = letter(gtube.STRING)


def probes(config: Config) -> Iterator[Probe]:
    yield Probe("model", partial(_bundled, config), "Install mailweir again.")
    yield Probe(
        "state",
        partial(_state, config),
        "Run doctor as the server's user, or set `state` to a folder that this user can write to.",
    )
    yield Probe(
        "training",
        partial(_training, config),
        "Run doctor as the server's user. If it fails there too, restore or remove that file.",
    )
    yield Probe("token", partial(_token, config), "`mailweir init` writes a token that is missing.")
    yield Probe("scan", partial(_scan, config), "Install mailweir again.")


def _bundled(config: Config) -> Note:
    if not config.classifier.bundled:
        return Note("off", "classifier.bundled is false")
    read_model(BUNDLED, verify=True)
    return Note("ok", "the bundled model is whole")


def _state(config: Config) -> Note:
    folder = config.state_folder.absolute()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"test")
    except OSError as error:
        raise OSError(error.errno, f"cannot write there: {error.strerror}", folder) from None
    if nearest != folder:
        return Note("ok", f"{folder} will be made when it is first needed")
    named, status = shlex.quote(str(folder)), folder.stat()
    # A command run as root can leave a file that the server's user cannot open.
    strays = [each.name for each in folder.iterdir() if each.lstat().st_uid == 0 != status.st_uid]
    if strays:
        detail = f"{folder} is not root's, but holds root's {', '.join(sorted(strays))}"
        return Note("warn", detail, f"chown -R {status.st_uid}:{status.st_gid} {named}")
    if status.st_mode & stat.S_IWOTH:
        return Note("fail", f"every user can change {folder}", f"chmod o= {named}")
    if (free := shutil.disk_usage(folder).free) < _LEAST_FREE:
        return Note("warn", f"{folder} has {free // 2**20} MiB free", "Make room on its disk.")
    return Note("ok", str(folder))


def _training(config: Config) -> Note:
    ham, spam = site.load_site(config.state_folder / FILE_NAME, verify=True).messages
    if not (ham or spam):
        return Note("ok", "none yet; `mailweir learn` teaches it your own mail")
    return Note("ok", f"{ham:,} ham and {spam:,} spam")


def _token(config: Config) -> Note:
    if not read_token(config):
        return Note("off", "none, so nothing can be taught over TCP")
    if os.environ.get("MAILWEIR_TOKEN", "").strip():
        return Note("ok", "from MAILWEIR_TOKEN")
    path = token_path(config)
    if path.stat().st_mode & stat.S_IROTH and path.parent.stat().st_mode & stat.S_IXOTH:
        return Note("warn", f"every user can read {path}", f"chmod o= {shlex.quote(str(path))}")
    return Note("ok", str(path))


def _scan(config: Config) -> Note:
    if not config.is_on(gtube.CHECK):
        return Note("off", "checks.gtube is false")
    result = Scanner(msgspec.structs.replace(config, llm=LlmSettings())).scan(GTUBE_MESSAGE)
    if result.skipped:
        reasons = "; ".join(f"{each.check}: {each.reason}" for each in result.skipped)
        return Note("fail", reasons, "Mend what failed above, or else install mailweir again.")
    if not result.spam:
        fix = "Check [thresholds], and remove GTUBE from [points]."
        return Note("fail", f"GTUBE passes as ham, with score {result.score:g}", fix)
    return Note("ok", "GTUBE is spam, and every check ran")
