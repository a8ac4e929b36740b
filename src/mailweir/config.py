"""The settings: one typed schema, read from one optional TOML file.

What is not always needed is imported late, because `filter` pays for it on every message.
"""

import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec

from mailweir.checks import (
    access,
    attachments,
    authentication,
    blocklists,
    callback_scam,
    campaign,
    clamav,
    classifier,
    cloudflare,
    display_name,
    gtube,
    link_text,
    llm,
    lookalike_domain,
    memory,
    microsoft,
    padding,
    profile,
    prompt_injection,
    self_spoof,
    sextortion,
)
from mailweir.checks.abuse_settings import AbuseSettings
from mailweir.checks.access import AccessSettings
from mailweir.checks.attachments import AttachmentSettings
from mailweir.checks.base import Check, Review, Settings
from mailweir.checks.blocklists import BlocklistSettings
from mailweir.checks.clamav import ClamavSettings
from mailweir.checks.classifier import ClassifierSettings
from mailweir.checks.cloudflare import CloudflareSettings
from mailweir.checks.inquiry import DnsSettings, Remote
from mailweir.checks.llm_settings import LlmSettings
from mailweir.checks.sender_settings import SenderSettings
from mailweir.checks.site_brands import BrandSettings, table_with
from mailweir.classifier.following import SiteFollower
from mailweir.errors import ConfigError
from mailweir.server_settings import ServerSettings


class Thresholds(Settings, frozen=True):
    tag: float = 5.0
    reject: float = 15.0


class Config(Settings, frozen=True):
    state: str | None = None
    thresholds: Thresholds = Thresholds()
    classifier: ClassifierSettings = ClassifierSettings()
    attachments: AttachmentSettings = AttachmentSettings()
    clamav: ClamavSettings = ClamavSettings()
    senders: SenderSettings = SenderSettings()
    access: AccessSettings = AccessSettings()
    dns: DnsSettings = DnsSettings()
    cloudflare: CloudflareSettings = CloudflareSettings()
    blocklists: tuple[BlocklistSettings, ...] = ()
    llm: LlmSettings = LlmSettings()
    abuse: AbuseSettings = AbuseSettings()
    server: ServerSettings = ServerSettings()
    brands: tuple[BrandSettings, ...] = ()
    rules: tuple[dict[str, Any], ...] = ()  # Read by `checks.site_rules`, to name a faulty one.
    plugins: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)
    checks: dict[str, bool] = msgspec.field(default_factory=dict)
    points: dict[str, float] = msgspec.field(default_factory=dict)

    @property
    def state_folder(self) -> Path:
        named = self.state or os.environ.get("MAILWEIR_STATE")
        if named:
            return Path(named).expanduser()
        import platformdirs

        return platformdirs.user_state_path("mailweir")

    @property
    def admin_socket(self) -> Path:
        return self.state_folder / "admin.sock"

    def all_checks(self) -> list[Check | Remote | Review]:
        """Return every check, on or off, in the order run. Only rules and plug-ins load now."""
        brands = table_with(self.brands)
        site = SiteFollower(self.state_folder)
        tag, reject = self.thresholds.tag, self.thresholds.reject
        checks: list[Check | Remote | Review] = [
            gtube.CHECK,
            padding.CHECK,
            lookalike_domain.build(brands),
            link_text.build(brands),
            display_name.build(brands),
            sextortion.CHECK,
            callback_scam.build(brands),
            prompt_injection.CHECK,
            profile.build(brands),
            classifier.build(self.classifier, site, brands),
            attachments.CHECK,
            clamav.build(self.clamav),
            authentication.build(brands),
            self_spoof.CHECK,
            microsoft.CHECK,
            access.build(self.access),
            blocklists.build(self.blocklists, brands),
            cloudflare.build(self.cloudflare, brands),
            memory.build(
                site.last_seen if self.checks.get("classifier", True) else site.latest, brands
            ),
            campaign.CHECK,
            llm.build(self.llm, self.state_folder, tag, reject, self.senders.is_internal),
        ]
        if self.rules or self.plugins:
            from mailweir.checks.extensions import extended

            return extended(checks, self.rules, self.plugins, self.checks)
        return checks

    def is_on(self, check: Check | Remote | Review) -> bool:
        return self.checks.get(check.name, True)


def config_path(path: str | os.PathLike[str] | None = None) -> Path | None:
    named = path or os.environ.get("MAILWEIR_CONFIG")
    return Path(named) if named else None


def load_config(path: str | os.PathLike[str] | None = None) -> Config:
    """Read the file at `path` or at MAILWEIR_CONFIG. With neither, return the defaults."""
    if (file := config_path(path)) is None:
        return Config()
    import tomllib

    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{file}: cannot read the settings: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file}: the settings are not UTF-8. Save the file as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{file}: not valid TOML: {error}") from None
    config = parse_config(table, str(file))
    if config.state:  # Relative to the file, not to wherever a command happens to run.
        state = file.absolute().parent / Path(config.state).expanduser()
        config = msgspec.structs.replace(config, state=str(state))
    return config


def parse_config(table: Mapping[str, Any], origin: str = "settings") -> Config:
    try:
        config = msgspec.convert(_with_known_keys(table, Config, ""), Config)
        _validate(config)
    except (msgspec.ValidationError, ConfigError) as error:
        raise ConfigError(f"{origin}: {str(error).replace('`$.', '`')}") from None
    return config


def _with_known_keys(table: Mapping[str, Any], schema: type[Settings], prefix: str) -> Any:
    """Return the table with its keys in their own letter case, or name a key that is unknown."""
    fields = {field.name: field.type for field in msgspec.structs.fields(schema)}
    result = {}
    for key, value in _recased(table, upper=False).items():
        if key not in fields:
            raise ConfigError(
                f"there is no setting {prefix + key!r}. {_guess(prefix + key, _names(Config))}"
                "Run `mailweir config` for the list."
            )
        if isinstance(value, Mapping):
            if _is_table(fields[key]):
                value = _with_known_keys(value, fields[key], f"{prefix}{key}.")
            else:
                value = _recased(value, upper=key == "points")
        elif isinstance(value, str) and (choices := _choices(fields[key])):
            value = value.lower()
            if value not in choices:
                raise ConfigError(f"{prefix + key} is {value!r}. Set one of: {', '.join(choices)}.")
        result[key] = value
    return result


def _choices(kind: object) -> list[str]:
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [choice for each in get_args(kind) for choice in _choices(each)]


def _recased(table: Mapping[str, Any], upper: bool) -> dict[str, Any]:
    result = {}
    for key, value in table.items():
        if (name := key.upper() if upper else key.lower()) in result:
            raise ConfigError(f"{name!r} is set twice, in different letter case. Remove one.")
        result[name] = value
    return result


def _is_table(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Settings)


def _names(schema: type[Settings], prefix: str = "") -> list[str]:
    names = []
    for field in msgspec.structs.fields(schema):
        names.append(prefix + field.name)
        if _is_table(field.type):
            names += _names(field.type, f"{prefix}{field.name}.")
    return names


def _guess(name: str, known: Collection[str]) -> str:
    import difflib

    misplaced = [each for each in known if each.rpartition(".")[2] == name.rpartition(".")[2]]
    nearest = misplaced or difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {nearest[0]!r}? " if nearest else ""


def _validate(config: Config) -> None:
    tag, reject = config.thresholds.tag, config.thresholds.reject
    if not 0 < tag <= reject:
        raise ConfigError(
            f"thresholds.tag is {tag:g} and thresholds.reject is {reject:g}. "
            "Set tag above 0, and reject no lower than tag."
        )
    checks = {check.name: check for check in config.all_checks()}
    for name in config.checks:
        if name not in checks:
            raise ConfigError(
                f"there is no check {name!r}. {_guess(name, checks)}"
                "Run `mailweir config` for the list."
            )
    symbols = [symbol.name for check in checks.values() for symbol in check.symbols]
    # A plug-in that did not load has declared no symbols, and must not stop the mail.
    all_declared = all(checks[name].symbols for name in config.plugins)
    for name, points in config.points.items():
        if name not in symbols and all_declared:
            raise ConfigError(
                f"points are set for {name!r}, but no check reports that symbol. "
                f"{_guess(name, symbols)}Run `mailweir symbols` for the list."
            )
        if not math.isfinite(points):
            raise ConfigError(f"points.{name} is {points}. Set a number.")
