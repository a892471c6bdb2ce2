"""The datasets of a solve or a fit."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ._recipe import Recipe
from ._values import Numbers, Variable

if TYPE_CHECKING:
    import matplotlib.figure
    import xarray


class Result(Mapping[str, Numbers]):
    """NumPy arrays, under the names that the datasets have in a file.

    `estimated_error` is the run's estimate of its own error, or NaN if it made none.
    """

    def __init__(
        self, variables: dict[str, Variable], estimated_error: float, recipe: Recipe
    ) -> None:
        self._variables = variables
        self._recipe = recipe
        self.estimated_error = estimated_error

    def __getitem__(self, name: str) -> Numbers:
        if name not in self._variables:
            raise KeyError(f"there is no dataset {name!r}. The result has {', '.join(self)}")
        return self._variables[name].values

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __repr__(self) -> str:
        lines = (f"  {name} {values.shape}" for name, values in self.items())
        return "\n".join([f"diff1d.{type(self).__name__}", *lines])

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Solves again into a result file, which the command can plot, export and resume.

        The file has the start and all points, whatever `times` and `x` were. One that exists is
        replaced only with `force`.
        """
        self._recipe.save(path, force)

    def plot(
        self, *names: str, against: str | None = None, log: str = "", ax: Any = None
    ) -> "matplotlib.figure.Figure":
        """Draws fields, series, results, data sets or fitted curves in one panel, or into `ax`.

        With no names it draws a fit's data sets, or else the first field or series.
        """
        from ._plot import plot

        sets = [name.split("/")[1] for name in self if name.endswith("/measured")]
        of_time = [name for name, v in self._variables.items() if v.axes[:1] == ["time"]]
        first = [name for name in of_time if name not in ("time", "position")][:1]
        figure: matplotlib.figure.Figure = plot(
            self._variables, names or sets or first or ["time"], against, log, ax
        )
        return figure

    def to_xarray(self) -> "xarray.Dataset":
        """What `xarray.open_dataset` gives for the file of the same run."""
        import xarray

        variables = {name: v for name, v in self._variables.items() if "/" not in name}
        dataset = xarray.Dataset(
            {
                name: (v.axes, v.values, {"units": v.unit} if v.unit else {})
                for name, v in variables.items()
            },
            attrs={"estimated_error": self.estimated_error},
        )
        dataset["time"].attrs["axis"] = "T"
        return dataset.set_coords([name for name, v in variables.items() if v.is_swept])


class Fit(Result):
    """The best run of a fit, with the datasets of the group /fit, such as `fit/covariance`.

    `parameters` and `results` have the fitted values and those of [results], by name. `errors`
    has the standard errors of both. `report` is what the command would print.
    """

    def __init__(
        self, variables: dict[str, Variable], estimated_error: float, recipe: Recipe, report: str
    ) -> None:
        super().__init__(variables, estimated_error, recipe)
        inside = [name.removeprefix("fit/") for name in self if name.startswith("fit/")]
        names = [name for name in inside if f"{name}_error" in inside]
        count = len(self["fit/covariance"]) if "fit/covariance" in self else 0
        self.parameters = {name: float(self[f"fit/{name}"]) for name in names[:count]}
        self.results = {name: float(self[f"fit/{name}"]) for name in names[count:]}
        self.errors = {name: float(self[f"fit/{name}_error"]) for name in names}
        self.report = report

    def __repr__(self) -> str:
        return self.report
