"""A config that is read once and solved many times."""

import os
import threading
import warnings
from collections.abc import Mapping
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ._errors import Diff1dWarning, InputError, SolveError
from ._job import Job, c_text
from ._library import REPORT, WARNING, library
from ._result import Fit, Numbers, Result, Variable
from ._settings import Settings, numbers

Config = str | os.PathLike[str]
Overrides = Mapping[str, object] | None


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
            kept[name] = variable._replace(values=times if name == "time" else values)
    return kept


class Model:
    """`config` is a path, or the text of a config. The overrides apply to every solve.

    An override is a key such as "time.end", with a number, a formula, a list, or None to remove the
    key. "initial.u" may be an array, and "table.NAME" a pair of arrays.

    Threads may share a model, but take turns. To solve side by side, give each its own.
    """

    def __init__(self, config: Config, overrides: Overrides = None) -> None:
        is_text = isinstance(config, str) and "\n" in config
        self._job = Job()
        self._job.call(
            library.diff1d_load_text if is_text else library.diff1d_load_file, c_text(config)
        )
        self._overrides = dict(overrides or {})
        self._lock = threading.Lock()
        self._applied: Settings | None = None

    def solve(
        self, overrides: Overrides = None, *, times: ArrayLike | None = None, **parameters: object
    ) -> Result:
        """Solves with these overrides and parameters, which last only for this call.

        An array as a parameter makes a sweep. With `times`, the result has a row for each of them.
        """
        return self._run(Result, overrides, times, parameters)

    def fit(self, overrides: Overrides = None, **parameters: object) -> Fit:
        """Finds the parameters of [fit]. One that is given a value here is not fitted."""
        return cast(Fit, self._run(Fit, overrides, None, parameters))

    def _run(
        self,
        kind: type[Result],
        overrides: Overrides,
        times: ArrayLike | None,
        parameters: Mapping[str, object],
    ) -> Result:
        settings = Settings()
        for key, value in (self._overrides | dict(overrides or {})).items():
            settings.add_override(key, value)
        settings.add_parameters(parameters)
        wanted = None if times is None else numbers("times", times).ravel()
        if wanted is not None:
            if len(wanted) == 0 or not np.isfinite(wanted).all():
                raise InputError("times needs one or more finite numbers")
            settings.add_override("output.times", np.unique(wanted).tolist())

        with self._lock:
            job = self._job
            job.messages.clear()
            try:
                self._apply(settings)
                job.call_interruptibly(
                    library.diff1d_solve_fit if kind is Fit else library.diff1d_solve
                )
                self._applied = None if kind is Fit else settings
                return self._collect(kind, wanted)
            except SolveError as error:
                if library.diff1d_list(job.handle, None, 0) > 0:
                    error.result = self._collect(kind, wanted)
                raise
            finally:
                for topic, text in job.messages:
                    if topic == WARNING:
                        warnings.warn(text, Diff1dWarning, stacklevel=3)

    def _apply(self, settings: Settings) -> None:
        """New values alone spare the library from reading the config and its tables again."""
        job = self._job
        applied, self._applied = self._applied, None
        if applied and settings.differs_only_in_values_from(applied):
            for name, value in settings.parameters.items():
                job.call(library.diff1d_set_parameter, c_text(name), value)
            return
        job.call(library.diff1d_clear)
        for assignment in settings.overrides:
            job.call(library.diff1d_override, c_text(assignment))
        scalars = {f"parameters.{name}": value for name, value in settings.parameters.items()}
        for key, given in (settings.arrays | scalars).items():
            values = np.ascontiguousarray(given)
            job.call(library.diff1d_give, c_text(key), values.ctypes.data, values.size)

    def _collect(self, kind: type[Result], times: Numbers | None) -> Result:
        job = self._job
        variables = job.variables() if times is None else at_times(job.variables(), times)
        if kind is Result:
            return Result(variables, job.estimated_error())
        report = "\n".join(text for topic, text in job.messages if topic == REPORT)
        return Fit(variables, job.estimated_error(), report)


def solve(
    config: Config,
    overrides: Overrides = None,
    *,
    times: ArrayLike | None = None,
    **parameters: object,
) -> Result:
    """Solves a config once, and writes no file. See `Model` and `Model.solve`."""
    return Model(config)._run(Result, overrides, times, parameters)


def fit(config: Config, overrides: Overrides = None, **parameters: object) -> Fit:
    """Fits a config once, and writes no file. See `Model` and `Model.fit`."""
    return cast(Fit, Model(config)._run(Fit, overrides, None, parameters))
