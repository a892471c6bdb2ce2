"""Notices that a file has changed since a solve read it."""

import os
from collections.abc import Iterable


def stamp_of(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class InputFiles:
    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._stamps = {path: stamp_of(path) for path in paths}

    def changed(self) -> list[str]:
        """A file that is gone has no other contents, so it does not count."""
        return [path for path, stamp in self._stamps.items() if stamp_of(path) not in (stamp, None)]
