"""Draws a result with matplotlib, as `diff1d plot` does with names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import cm, colors, pyplot

from ._errors import InputError
from ._values import Numbers, Variable

MOST_MEMBERS = 7  # More are drawn as their median and their 5 to 95% band.
MOST_PROFILES = 11
ERRORS_IN_BAND = 1.96


class Painter:
    def __init__(self, variables: Mapping[str, Variable], axes: Any) -> None:
        self.variables = variables
        self.axes = axes
        self.swept = [name for name, variable in variables.items() if variable.is_swept]

    def find(self, name: str) -> Variable:
        if name not in self.variables:
            known = ", ".join(name for name in self.variables if "/" not in name)
            raise InputError(f"there is no dataset {name!r}. The result has {known}")
        return self.variables[name]

    def quantity(self, name: str) -> str:
        """A data set's values are those of what was measured."""
        measured = self.variables.get(f"fit/{name}/measured")
        return measured.formula if measured and name not in self.variables else name

    def unit(self, name: str) -> str | None:
        name = self.quantity(name)
        return self.variables[name].unit if name in self.variables else None

    def title(self, names: Sequence[str]) -> str:
        units = {self.unit(name) for name in names}
        unit = units.pop() if len(units) == 1 else None
        quantities = dict.fromkeys(self.quantity(name) for name in names)
        return (", ".join(quantities) + (f" ({unit})" if unit else "")).replace("$", r"\$")

    def starts_with_jump(self, name: str) -> bool:
        """An end that is held jumps to its value at the start. The first inflow there depends
        mostly on dx, and the first uptake is not 0.
        """
        head, kind, side = name.rpartition("inflow_")
        uptake = self.variables.get(f"{head}uptake_{side}") if kind else None
        return bool(uptake and uptake.has_start and np.any(uptake.values[0] != 0))

    def draw_members(self, across: Numbers, values: Numbers, label: str) -> None:
        """A sweep has a column for each member."""
        if values.ndim == 1:
            self.axes.plot(across, values, label=label)
            return
        across = np.broadcast_to(across.reshape(len(across), -1), values.shape)
        if values.shape[1] > MOST_MEMBERS:
            low, median, high = np.nanpercentile(values, [5, 50, 95], axis=1)
            middle = np.nanmedian(across, axis=1)
            (line,) = self.axes.plot(middle, median, label=f"{label} median, 5 to 95%".strip())
            self.axes.fill_between(middle, low, high, color=line.get_color(), alpha=0.22, lw=0)
            return
        for i in range(values.shape[1]):
            own = [f"{name} = {self.variables[name].values[i]:.4g}" for name in self.swept]
            self.axes.plot(across[:, i], values[:, i], label=", ".join(filter(None, [label, *own])))

    def fitted_line(self, across: Numbers, fitted: Numbers, formula: str) -> Numbers:
        """Snapshots between the measurements make the line smooth, if they hold that series."""
        points = np.column_stack([across, fitted])
        if formula in self.variables and self.variables[formula].axes == ["time"]:
            stored = np.column_stack([self.find("time").values, self.find(formula).values])
            is_between = (stored[:, 0] > across[0]) & (stored[:, 0] < across[-1])
            points = np.concatenate([points, stored[is_between]])
        return points[np.argsort(points[:, 0], kind="stable")].T

    def draw_fitted(self, name: str, label: str) -> None:
        prefix = f"fit/{name}/"
        order = np.argsort(self.variables[prefix + "argument"].values, kind="stable")
        columns = {
            key.removeprefix(prefix): variable.values[order]
            for key, variable in self.variables.items()
            if key.startswith(prefix)
        }
        across = columns["argument"]
        if "measured" in columns:
            deviations = columns.get("deviation")
            own = label or "measured"
            dots = self.axes.errorbar(across, columns["measured"], deviations, fmt=".", label=own)
            colour, own = (dots[0].get_color(), "") if label else (None, "fitted")
            line = self.fitted_line(across, columns["fitted"], self.find(prefix + "fitted").formula)
            self.axes.plot(*line, color=colour, label=own)
            return
        values, reach = columns["value"], ERRORS_IN_BAND * columns["error"]
        (drawn,) = self.axes.plot(across, values, label=f"{name}, with its 95% band")
        colour = drawn.get_color()
        self.axes.fill_between(
            across, values - reach, values + reach, color=colour, alpha=0.22, lw=0
        )

    def draw_profiles(self, name: str, label: str) -> None:
        """One field of one run shows how it changes in time. Otherwise it is the last profile."""
        values, times = self.variables[name].values, self.variables["time"].values
        x = np.broadcast_to(
            self.variables.get("position", self.variables["x"]).values, values.shape
        )
        if label or values.ndim == 3 or len(times) == 1:
            last = np.isfinite(values[..., 0]).cumsum(axis=0).argmax(axis=0)  # Members end apart.
            rows = (last, np.arange(len(last))) if values.ndim == 3 else last
            self.draw_members(x[rows].T, values[rows].T, label)
            return
        shades = cm.ScalarMappable(colors.Normalize(np.nanmin(times), np.nanmax(times)), "viridis")
        for row in np.unique(np.linspace(0, len(times) - 1, MOST_PROFILES).astype(int)):
            self.axes.plot(x[row], values[row], color=shades.to_rgba(times[row]))
        self.axes.figure.colorbar(shades, ax=self.axes, label=self.title(["time"]))

    def draw(self, name: str, against: str | None, label: str) -> str:
        """Returns what it is drawn against."""
        if name not in self.variables and f"fit/{name}/argument" in self.variables:
            self.draw_fitted(name, label)
            return self.find(f"fit/{name}/argument").formula
        variable = self.find(name)
        if variable.axes[-1:] == ["x"] and against in (None, "x"):
            self.draw_profiles(name, label)
            return "x"
        is_steady = variable.axes == ["time", "member"] and len(variable.values) == 1
        if variable.axes == ["member"] or is_steady:
            against = against or self.swept[0]
            across = self.find(against).values.ravel()
            if across.size == variable.values.size:
                self.axes.plot(across, variable.values.ravel(), ".", label=label)
                return against
        against = "time" if against in (None, "t") else against
        is_own = against == "time" and "member_time" in self.variables
        other = self.find("member_time" if is_own else against or "")
        if (
            variable.axes[:1] != ["time"]
            or other.axes[:1] != ["time"]
            or "x" in variable.axes + other.axes
        ):
            raise InputError(f"{name!r} cannot be drawn against {against!r}. Name two of one kind")
        first = int(self.starts_with_jump(name) or self.starts_with_jump(against or ""))
        self.draw_members(other.values[first:], variable.values[first:], label)
        return against or ""


def plot(
    variables: Mapping[str, Variable],
    names: Sequence[str],
    against: str | None,
    log: str,
    axes: Any,
) -> Any:
    if log not in ("", "x", "y", "xy"):
        raise InputError("log takes 'x', 'y' or 'xy'")
    is_new = axes is None
    axes = pyplot.subplots(layout="constrained")[1] if is_new else axes
    painter = Painter(variables, axes)
    left = [name for name in names if painter.unit(name) == painter.unit(names[0])]
    sides = [(axes, left)]
    if len(left) < len(names):  # What has another unit is read on the right, in other colours.
        sides += [(axes.twinx(), [name for name in names if name not in left])]
        sides[1][0].set_prop_cycle(pyplot.rcParams["axes.prop_cycle"][::-1])
    across = set()
    try:
        for side, own in sides:
            painter.axes = side
            across |= {painter.draw(name, against, name if len(names) > 1 else "") for name in own}
            side.set(ylabel=painter.title(own))
            for axis in log:
                getattr(side, f"set_{axis}scale")("log", nonpositive="mask")
        if len(across) > 1:
            raise InputError(f"{', '.join(names)} do not share an axis. Draw each by itself")
    except InputError:
        if is_new:
            pyplot.close(axes.figure)
        raise
    axes.set(xlabel=painter.title(list(across)))
    handles = [handle for side, _ in sides for handle in side.get_legend_handles_labels()[0]]
    if handles:
        painter.axes.legend(handles=handles)
    return axes.figure
