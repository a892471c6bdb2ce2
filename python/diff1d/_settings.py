"""Turns the arguments of a call into overrides and numbers for the C library."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ._errors import InputError
from ._result import Numbers


def numbers(name: str, value: object) -> Numbers:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} needs arrays of equal length") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} needs real numbers, not {value!r:.60}")
    is_masked = value.mask if isinstance(value, np.ma.MaskedArray) else False
    return np.where(is_masked, np.nan, array.astype(float))


def config_text(value: object) -> str:
    """None removes the key."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, list | tuple | np.ndarray) and np.ndim(np.array(value, object)) > 0:
        return ", ".join(config_text(item) for item in value)
    if isinstance(value, np.floating):
        return repr(float(value))
    return "" if value is None else str(value)


@dataclass
class Settings:
    overrides: list[str] = field(default_factory=list)
    arrays: dict[str, Numbers] = field(default_factory=dict)
    parameters: dict[str, float] = field(default_factory=dict)

    def add_override(self, key: str, value: object) -> None:
        section, _, name = key.partition(".")
        is_array = np.ndim(np.array(value, object)) > 0
        if section == "table" and "." not in name:
            self.arrays[key] = numbers(key, value)
            if self.arrays[key].shape[:-1] != (2,):
                raise InputError(f"{key} needs two arrays: the arguments and the values")
        elif section == "initial" and is_array:
            start = numbers(key, value)
            if start.ndim == 1:
                self.arrays[key] = start
            else:
                self.add_override(f"table.start_of_{name}", start)
                self.add_override(key, f"start_of_{name}(x)")
        elif section == "parameters" and is_array:
            raise InputError(f"{key} takes one value. To sweep it, pass the keyword {name}=array")
        elif section == "data" and is_array and not key.endswith((".columns", ".missing")):
            raise InputError(f"{key}: measurements must be in a file. Save them with numpy.savetxt")
        else:
            self.overrides.append(f"{key}={config_text(value)}")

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

    def differs_only_in_values_from(self, other: "Settings") -> bool:
        return (
            not (self.arrays or other.arrays)
            and self.overrides == other.overrides
            and self.parameters.keys() == other.parameters.keys()
        )
