"""Brands: which one a name claims, which domains are its own, and which only look so."""

from mailweir.brands.domains import Likeness, Resemblance, resemblance
from mailweir.brands.names import Claim, claim, claims
from mailweir.brands.table import Brand, BrandTable, SiteBrand, brand_table

__all__ = [
    "Brand",
    "BrandTable",
    "Claim",
    "Likeness",
    "Resemblance",
    "SiteBrand",
    "brand_table",
    "claim",
    "claims",
    "resemblance",
]
