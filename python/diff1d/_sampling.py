"""A result at the times and the positions that were asked for."""

import numpy as np

from ._errors import InputError
from ._values import Numbers, Variable


def at_times(variables: dict[str, Variable], times: Numbers) -> dict[str, Variable]:
    """Keeps a row for each time. A time that the run did not reach has NaN in its row."""
    stored = variables["time"].values
    stored = stored[~np.isnan(stored)]
    if len(stored) == 0:
        return variables
    rows = np.searchsorted((stored[1:] + stored[:-1]) / 2, times)
    reached = times <= stored[-1] + 1e-9 * (stored[-1] - stored[0])
    kept = dict(variables)
    for name, variable in variables.items():
        if variable.axes[:1] == ["time"]:
            values = variable.values[rows]
            values[~reached] = np.nan
            values = times if name == "time" else values
            kept[name] = variable._replace(values=values, has_start=rows[0] == 0)
    return kept


def at_positions(variables: dict[str, Variable], wanted: Numbers) -> dict[str, Variable]:
    """Interpolates the fields. Where a body moves or is swept, they are NaN outside it."""
    grid = variables.get("position", variables["x"]).values
    fields = [
        name
        for name, v in variables.items()
        if v.axes[-1:] == ["x"] and name not in ("x", "position")
    ]
    if not fields:
        raise InputError("x needs a stored field. Check output.field and output.keep")
    slack = 1e-12 * np.nanmax(np.abs(grid))
    if grid.ndim == 1 and not (grid[0] - slack <= wanted.min() <= wanted.max() <= grid[-1] + slack):
        raise InputError(f"x must lie within the stored points, from {grid[0]:g} to {grid[-1]:g}")
    kept = {name: v for name, v in variables.items() if name != "position"}
    kept["x"] = variables["x"]._replace(values=wanted)
    for name in fields:
        profiles = variables[name].values
        values = np.empty((*profiles.shape[:-1], len(wanted)), profiles.dtype)
        grids = np.broadcast_to(grid, profiles.shape)
        for index in np.ndindex(profiles.shape[:-1]):
            x = grids[index]
            is_inside = (wanted >= x[0] - slack) & (wanted <= x[-1] + slack)
            values[index] = np.where(is_inside, np.interp(wanted, x, profiles[index]), np.nan)
        kept[name] = variables[name]._replace(values=values)
    return kept
