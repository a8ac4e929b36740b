"""Follow the site's training as learners replace its file."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from mailweir.classifier.model_file import unreadable

if TYPE_CHECKING:
    from mailweir.classifier.site import SiteModel

FILE_NAME = "site.model"


class SiteFollower:
    """Gives the latest training, if any, for one `stat`, and never waits for a learner."""

    def __init__(self, folder: Path) -> None:
        self._path = str(folder / FILE_NAME)
        self._loaded: tuple[tuple[int, ...] | None, SiteModel | None] = (None, None)

    def last_seen(self) -> "SiteModel | None":
        """Return what `latest` last did, without another system call."""
        return self._loaded[1]

    def latest(self) -> "SiteModel | None":
        loaded = self._loaded
        if (stamp := stamp_of(self._path)) != loaded[0]:
            from mailweir.classifier.site import load_site

            loaded = self._loaded = (stamp, load_site(Path(self._path)) if stamp else None)
        return loaded[1]


def stamp_of(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)  # noqa: PTH116  # `Path.stat` takes twice as long.
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise unreadable(Path(path), error) from None
    return status.st_ino, status.st_size, status.st_mtime_ns
