"""Reach a running server from a command."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from mailweir.clients.clamd import Address
from mailweir.config import Config
from mailweir.errors import MailweirError
from mailweir.server_settings import listening_address


def _address(ctx: click.Context, _: click.Parameter, value: str | None) -> Address | None:
    try:
        return listening_address(value.removeprefix("http://").rstrip("/")) if value else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


server_option = click.option(
    "--server",
    metavar="ADDRESS",
    callback=_address,
    help="A server's HTTP front, as HOST:PORT or unix:PATH.",
)


def ask(settings: Config, server: Address | None, path: str, order: object = None) -> Any:
    from mailweir.clients.admin import NoServerError, call

    try:
        token = _token(settings) if server else ""
        return call(server or str(settings.admin_socket), token, path, order)
    except NoServerError as error:
        raise MailweirError(
            f"{error}. Start `mailweir serve`, use its settings and user, or name it with --server."
        ) from None


def _token(settings: Config) -> str:
    token = os.environ.get("MAILWEIR_TOKEN", "").strip()
    file = settings.state_folder / Path(settings.server.token_file).expanduser()
    with suppress(OSError, UnicodeError):  # The server says so if it needs one.
        token = token or file.read_text(encoding="utf-8-sig").strip()
    return token
