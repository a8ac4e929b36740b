"""What can be notable about a file. The checks decide what each is worth."""

from enum import Enum, auto
from typing import NamedTuple


class Trait(Enum):
    PROGRAM = auto()
    PROGRAM_IN_ARCHIVE = auto()
    PROGRAM_IN_DOCUMENT = auto()
    DISGUISED_PROGRAM = auto()
    DOUBLE_EXTENSION = auto()
    REVERSED_PROGRAM_NAME = auto()
    MISLEADING_NAME = auto()
    SCRIPT = auto()
    DISK_IMAGE = auto()
    ONENOTE = auto()
    DEVICE_PROFILE = auto()
    ENCRYPTED = auto()
    NESTED_ARCHIVE = auto()
    TOO_DEEP = auto()
    MACROS = auto()
    REMOTE_TEMPLATE = auto()
    RTF_OBJECT = auto()
    RTF_SELF_LOADING = auto()
    PDF_SCRIPT = auto()
    PDF_RISKY_SCRIPT = auto()
    PDF_LAUNCH = auto()
    PAGE = auto()
    PAGE_SCRIPT = auto()
    PAGE_PASSWORD = auto()
    PAGE_REDIRECT = auto()
    PAGE_ENCODED = auto()
    PAGE_SMUGGLING = auto()
    SVG_SCRIPT = auto()


class Sign(NamedTuple):
    trait: Trait
    seen: str  # Completes a sentence that starts with the file's name.
