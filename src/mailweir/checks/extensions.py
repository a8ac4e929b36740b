"""Fit a site's rules and plug-ins in among the built-in checks. Each kind loads only if used."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from mailweir.checks.base import Check, Review
from mailweir.checks.inquiry import Remote
from mailweir.errors import ConfigError

Checks = list[Check | Remote | Review]


def extended(
    built_in: Checks,
    rules: Sequence[Mapping[str, Any]],
    plugins: Mapping[str, Mapping[str, Any]],
    switches: Mapping[str, bool],
) -> Checks:
    added: Checks = []

    def symbols() -> set[str]:
        return {symbol.name for check in built_in + added for symbol in check.symbols}

    if rules:
        from mailweir.checks import site_rules

        added.append(site_rules.build(rules, symbols()))
    for name, settings in plugins.items():
        from mailweir.checks import plugins as loader

        if not re.fullmatch(r"[a-z0-9_.-]{1,40}", name):  # It goes into X-Spam-Status.
            raise ConfigError(f"{name!r} is no plug-in's name. Write it like [plugins.my_check].")
        if any(check.name == name for check in built_in + added):
            raise ConfigError(f"plugins.{name}: mailweir has a check of that name. Rename yours.")
        is_on = switches.get(name, True)
        added.append(loader.build(name, settings, symbols()) if is_on else Check(name, (), _idle))
    # They overlap the wait for DNS, and reviews see their points.
    place = next(at for at, check in enumerate(built_in) if not isinstance(check, Check))
    return built_in[:place] + added + built_in[place:]


def _idle(*_: object) -> tuple[()]:
    return ()
