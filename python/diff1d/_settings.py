"""Turns the arguments of a call into overrides and numbers for the C library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import InputError
from ._values import Columns, Numbers, is_array, key_text, labels_of, numbers


def stands_for_file(key: str) -> bool:
    section, _, name = key.partition(".")
    return section in ("table", "data") and "." not in name


@dataclass
class Settings:
    overrides: list[str] = field(default_factory=list)
    arrays: dict[str, Numbers] = field(default_factory=dict)
    tables: dict[str, Columns] = field(default_factory=dict)  # They go through the table reader.
    parameters: dict[str, float] = field(default_factory=dict)

    def add_override(self, key: str, value: object) -> None:
        section, _, name = key.partition(".")
        if stands_for_file(key):
            self._add_table(key, value)
        elif section == "initial" and is_array(value):
            labels = labels_of(value)
            start = numbers(key, value if labels is None else (labels, value))
            if start.ndim > 1 and start.shape[:-1] != (2,):
                raise InputError(f"{key} needs one array, or two: the positions and the values")
            self.arrays[key if start.ndim == 1 else f"profile.{name}"] = start
        elif section == "parameters" and is_array(value):
            raise InputError(f"{key} takes one value. To sweep it, pass the keyword {name}=array")
        else:
            if key.endswith(".file") and value is not None:
                self.arrays.pop(key.removesuffix(".file"), None)
                self.tables.pop(key.removesuffix(".file"), None)
            self.overrides.append(f"{key}={key_text(key, value)}")

    def _add_table(self, key: str, value: Any) -> None:
        table = Columns.of(key, value)
        is_plain = not table.is_frame and all(c.dtype.kind in "biuf" for c in table.columns)
        if is_plain and hasattr(value, "isnull"):  # In a Series or a DataArray, NaN is a gap.
            is_plain = not value.isnull().any()
        if key.startswith("table.") and is_plain and len(table.columns) == 2:
            self.arrays[key] = np.array([numbers(key, column) for column in table.columns])
        else:
            self.tables[key] = table

    def add_parameters(self, parameters: Mapping[str, object]) -> None:
        """Arrays are broadcast against each other, and each element is a member of a sweep."""
        swept = {}
        for name, value in parameters.items():
            array = numbers(name, value)
            if array.ndim > 0:
                swept[f"sweep.{name}"] = array
            else:
                self.parameters[name] = float(array)
        if not swept:
            return
        try:
            self.arrays.update(zip(swept, np.broadcast_arrays(*swept.values()), strict=True))
        except ValueError as error:
            shapes = " and ".join(str(array.shape) for array in swept.values())
            raise InputError(
                f"arrays of the shapes {shapes} cannot be paired. Give them one length, or for all "
                "combinations use numpy.ix_"
            ) from error

    def write_tables(self, folder: Path) -> list[str]:
        """Returns the overrides that name their files."""
        overrides = []
        for number, (key, table) in enumerate(self.tables.items()):
            path = folder / f"{number}" / (key if key.replace(".", "_").isidentifier() else "table")
            path.parent.mkdir()
            table.write(path)
            overrides += [f'{key}.file="{path}"', f"{key}.skip=0"]
            if not table.is_frame:
                overrides += [f"{key}.columns={', '.join(table.headers)}"]
            # The config's format is that of its file, but an override's is meant for these columns.
            if not any(given.startswith(f"{key}.date_format=") for given in self.overrides):
                overrides += [f"{key}.date_format={'' if table.is_frame else 'none'}"]
        return overrides

    def differs_only_in_values_from(self, other: "Settings") -> bool:
        return (
            not (self.arrays or other.arrays or self.tables or other.tables)
            and self.overrides == other.overrides
            and self.parameters.keys() == other.parameters.keys()
        )
