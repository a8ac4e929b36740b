"""Options that several commands share."""

import ipaddress
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from mailweir.session import Session

Command = Callable[..., Any]


def _own_or_global(ctx: click.Context, _: click.Parameter, value: str | None) -> str | None:
    return value or ctx.find_root().params.get("config")


def _address(ctx: click.Context, _: click.Parameter, value: str | None) -> str | None:
    try:
        return value and str(ipaddress.ip_address(value.strip("[] ")))
    except ValueError:
        raise click.BadParameter(f"{value!r} is not an IPv4 or IPv6 address") from None


config = click.option(
    "--config",
    metavar="FILE",
    callback=_own_or_global,
    help="The settings file; else MAILWEIR_CONFIG.",
)
paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
jobs = click.option(
    "--jobs", type=click.IntRange(1, 256), default=1, metavar="N", help="Use N processes."
)


def session(command: Command) -> Command:
    """Add the SMTP session's options, and pass them on as one `session`."""

    @click.option("--ip", metavar="ADDRESS", callback=_address, help="The client's IP address.")
    @click.option("--helo", metavar="NAME", help="The name that the client gave.")
    @click.option("--mail-from", metavar="ADDRESS", help="The envelope sender.")
    @click.option("--rcpt", metavar="ADDRESS", multiple=True, help="A recipient; may be repeated.")
    @click.option("--user", metavar="LOGIN", help="The login, if the client had one.")
    @wraps(command)
    def with_session(**options: Any) -> Any:
        given = {name: options.pop(name) for name in ("ip", "helo", "mail_from", "rcpt", "user")}
        return command(session=Session(**given), **options)

    return with_session
