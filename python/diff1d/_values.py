"""Turns Python's values into the numbers, text and tables that a config holds."""

import csv
import datetime
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Numbers = NDArray[Any]


class Variable(NamedTuple):
    values: Numbers
    axes: list[str]
    unit: str | None
    is_swept: bool
    formula: str = ""  # What a column of a fit holds.
    has_start: bool = True  # Its first row is that of the start time.


def is_array(value: object) -> bool:
    return not isinstance(value, Mapping) and np.array(value, object).ndim > 0


def numbers(name: str, value: object) -> Numbers:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} needs arrays of equal length") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} needs real numbers, not {value!r:.60}")
    is_masked = value.mask if isinstance(value, np.ma.MaskedArray) else False
    return np.where(is_masked, np.nan, array.astype(float))


def in_seconds(value: object) -> object:
    """A span of time is in seconds. Anything else stays as it is."""
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    is_span = getattr(getattr(value, "dtype", None), "kind", None) == "m"
    return np.asarray(value) / np.timedelta64(1, "s") if is_span else value


def config_text(value: object) -> str:
    """None removes the key."""
    items = np.array(in_seconds(value), object)
    if items.ndim > 0:
        return ", ".join(config_text(item) for item in items)
    item = items.item()
    item = item.item() if isinstance(item, np.generic) else item
    if isinstance(item, bool):
        return str(item).lower()
    return "" if item is None else str(item)


def key_text(key: str, value: object) -> str:
    """In a list of headers, one with a comma, a # or a quote needs quotes, unless it has them."""
    if key.endswith(".columns") and isinstance(value, list | tuple):
        value = [
            '"' + name.replace('"', '""') + '"' if re.match(r'(?!").*[,#;"]', name) else name
            for name in map(str, value)
        ]
    return config_text(value)


def flattened(settings: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """{"grid": {"length": 1}} is {"grid.length": 1}."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def ini_text(settings: Mapping[str, str]) -> str:
    sections: dict[str, list[str]] = {}
    for name, text in settings.items():
        section, _, key = name.rpartition(".")
        if not section:
            raise InputError(f"{name!r} needs a section, as in {{'grid': {{'length': 1}}}}")
        if any(sign in name + text for sign in "\r\n") or any(sign in name for sign in "[]=#;"):
            raise InputError(
                f"{name!r} cannot be written in a config. Check its name and its value"
            )
        is_cut_short = '"' not in text and ("#" in text or ";" in text)
        sections.setdefault(section, []).append(
            f'{key} = "{text}"\n' if is_cut_short else f"{key} = {text}\n"
        )
    return "".join(f"[{section}]\n{''.join(lines)}" for section, lines in sections.items())


def labels_of(value: Any) -> Any:
    """The index of a Series or a DataFrame, or a DataArray's coordinate, unless it only counts."""
    if hasattr(value, "coords") and np.ndim(value) == 1 and value.dims[0] in value.coords:
        return value.coords[value.dims[0]]
    if not hasattr(value, "iloc"):
        return None
    if value.index.name is not None or value.index.dtype.kind != "i":
        return value.index
    only_counts = np.ndim(value) == 2 or np.array_equal(value.index, np.arange(len(value)))
    return None if only_counts else value.index


def cell_text(cell: object) -> object:
    is_gap = cell is None or cell is np.ma.masked or str(cell) in ("NaT", "<NA>")
    return "NaN" if is_gap else in_seconds(cell)


@dataclass
class Columns:
    """What stands in for the file of a table or a data set."""

    headers: list[str]
    columns: list[Numbers]
    is_frame: bool = False  # The config's `columns` then choose among them.

    @classmethod
    def of(cls, key: str, value: Any) -> "Columns":
        labels = labels_of(value)
        if hasattr(value, "iloc") and np.ndim(value) == 2:
            named = [] if labels is None else [(labels.name or "argument", labels)]
            named += value.items()
            return cls([str(name) for name, _ in named], [np.array(c) for _, c in named], True)
        if hasattr(value, "iloc") or labels is not None:
            value = (value.index if labels is None else labels, value)
        if isinstance(value, list) and any(isinstance(row, tuple) for row in value):
            raise InputError(f"{key} takes columns. For a list of rows, pass tuple(zip(*rows))")
        columns = [np.asanyarray(column) for column in value] if is_array(value) else []
        if not 2 <= len(columns) <= 3 or any(column.ndim != 1 for column in columns):
            raise InputError(f"{key} needs two arrays: the arguments and the values")
        if len({len(column) for column in columns}) > 1:
            raise InputError(f"{key} needs arrays of equal length")
        return cls(["argument", "value", "deviation"][: len(columns)], list(columns))

    def write(self, path: Path) -> None:
        with path.open("w", newline="", encoding="utf-8") as file:
            file.write("#")  # As a comment, headers that are numbers cannot pass for a row.
            table = csv.writer(file, quoting=csv.QUOTE_ALL)
            table.writerow(self.headers)
            table.writerows(map(cell_text, row) for row in zip(*self.columns, strict=True))
