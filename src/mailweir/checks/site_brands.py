"""The `[[brands]]` tables of the settings, which all the brand checks share."""

from collections.abc import Iterable

from mailweir.brands import BrandTable, SiteBrand, brand_table
from mailweir.checks.base import Settings
from mailweir.message.hosts import ascii_host


class BrandSettings(Settings, frozen=True):
    name: str
    domains: tuple[str, ...]
    aliases: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in (self.name, *self.aliases):
            if sum(map(str.isalnum, name)) < 2:
                raise ValueError(f"a brand's name needs two letters or more, not {name!r}")
        if not self.domains:
            raise ValueError(f"brand {self.name!r} has no domains. List its real ones")
        for domain in self.domains:
            labels = ascii_host(domain).split(".")
            if len(labels) < 2 or not all(labels) or any(sign in domain for sign in "/@:*"):
                raise ValueError(f"{domain!r} is not a domain. Write it like 'example.com'")


def table_with(brands: Iterable[BrandSettings]) -> BrandTable:
    return brand_table(tuple(SiteBrand(each.name, each.domains, each.aliases) for each in brands))
