"""The datasets of a solve or a fit."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

if TYPE_CHECKING:
    import xarray

Numbers = NDArray[Any]


class Variable(NamedTuple):
    values: Numbers
    axes: list[str]
    unit: str | None
    is_swept: bool


class Result(Mapping[str, Numbers]):
    """NumPy arrays, under the names that the datasets have in a file.

    `estimated_error` is the run's estimate of its own error, or NaN if it made none.
    """

    def __init__(self, variables: dict[str, Variable], estimated_error: float) -> None:
        self._variables = variables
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

    `parameters` and `results` have the fitted values and those of [results], by name, and `errors` has
    the standard errors of both. `report` is what the command would print.
    """

    def __init__(self, variables: dict[str, Variable], estimated_error: float, report: str) -> None:
        super().__init__(variables, estimated_error)
        inside = [name.removeprefix("fit/") for name in self if name.startswith("fit/")]
        names = [name for name in inside if f"{name}_error" in inside]
        count = len(self["fit/covariance"]) if "fit/covariance" in self else 0
        self.parameters = {name: float(self[f"fit/{name}"]) for name in names[:count]}
        self.results = {name: float(self[f"fit/{name}"]) for name in names[count:]}
        self.errors = {name: float(self[f"fit/{name}_error"]) for name in names}
        self.report = report

    def __repr__(self) -> str:
        return self.report
