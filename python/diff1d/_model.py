"""A config that is read once and solved many times."""

import contextlib
import os
import tempfile
import threading
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ._errors import Diff1dWarning, InputError, SolveError
from ._inputs import InputFiles
from ._job import ARRAYS_FOLDER, Job, c_text
from ._library import REPORT, WARNING, library
from ._recipe import Recipe, Source
from ._result import Fit, Result
from ._sampling import at_positions, at_times
from ._settings import Settings, stands_for_file
from ._values import Numbers, flattened, ini_text, is_array, key_text, numbers

Config = str | os.PathLike[str] | Mapping[str, object]
Overrides = Mapping[str, object] | None


def finite_list(name: str, value: ArrayLike | None) -> Numbers | None:
    wanted = None if value is None else numbers(name, value).ravel()
    if wanted is not None and (len(wanted) == 0 or not np.isfinite(wanted).all()):
        raise InputError(f"{name} needs one or more finite numbers")
    return wanted


def split_config(config: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    """Its text, and the arrays that no text can hold."""
    texts, arrays = {}, {}
    for key, value in flattened(config):
        if stands_for_file(key) or (key.startswith("initial.") and is_array(value)):
            arrays[key] = value
        elif value is not None:
            texts[key] = key_text(key, value)
    return ini_text(texts) + "\n", arrays


class Model:
    """`config` is a path, the text of a config, or a dict of its sections.

    The overrides apply to every solve. Each is a key such as "time.end", with a number, a formula,
    a list, or None to remove the key. "initial.u" may be an array, and "table.NAME" or "data.NAME"
    a pair of arrays, a Series or a DataFrame.

    Threads may share a model, but take turns. To solve side by side, give each its own. A model
    can be pickled, and so sent to other processes.
    """

    def __init__(self, config: Config, overrides: Overrides = None) -> None:
        arrays: dict[str, object] = {}
        if isinstance(config, Mapping):
            config, arrays = split_config(config)
        job = Job()
        if isinstance(config, str) and "\n" in config:
            path = "config"
            job.call(library.diff1d_load_text_as, c_text(config), c_text(path))
        else:
            path = os.path.expanduser(config)
            job.call(library.diff1d_load_file, c_text(path))
        source = Source(library.diff1d_config_text(job.handle), str(Path(path).absolute()))
        self._open(job, source, arrays | dict(flattened(overrides or {})))

    def _open(self, job: Job, source: Source, overrides: dict[str, object]) -> None:
        self._job = job
        self._source = source
        self._overrides = overrides
        self._lock = threading.Lock()
        self._applied: Settings | None = None
        self._inputs = InputFiles()

    def __getstate__(self) -> tuple[Source, dict[str, object]]:
        return self._source, self._overrides

    def __setstate__(self, state: tuple[Source, dict[str, object]]) -> None:
        self._open(state[0].load(), *state)

    def solve(
        self,
        overrides: Overrides = None,
        *,
        times: ArrayLike | None = None,
        x: ArrayLike | None = None,
        **parameters: object,
    ) -> Result:
        """Solves with these overrides and parameters, which last only for this call.

        An array as a parameter makes a sweep. With `times`, the result has a row for each of them.
        With `x`, its fields are interpolated to those positions.
        """
        return self._run(Result, overrides, parameters, times, x)

    def fit(self, overrides: Overrides = None, **parameters: object) -> Fit:
        """Finds the parameters of [fit]. One that is given a value here is not fitted."""
        return cast(Fit, self._run(Fit, overrides, parameters))

    def _run(
        self,
        kind: type[Result],
        overrides: Overrides,
        parameters: Mapping[str, object],
        times: ArrayLike | None = None,
        x: ArrayLike | None = None,
    ) -> Result:
        settings = Settings()
        for key, value in (self._overrides | dict(flattened(overrides or {}))).items():
            settings.add_override(key, value)
        settings.add_parameters(parameters)
        wanted = finite_list("times", times), finite_list("x", x)
        if wanted[0] is not None:
            settings.add_override("output.times", np.unique(wanted[0]).tolist())

        files = (
            tempfile.TemporaryDirectory(prefix=ARRAYS_FOLDER)
            if settings.tables
            else contextlib.nullcontext("")
        )
        with self._lock, files as folder:
            job = self._job
            job.messages.clear()
            try:
                self._apply(settings, Path(folder))
                job.call_interruptibly(
                    library.diff1d_solve_fit if kind is Fit else library.diff1d_solve
                )
                self._applied = None if kind is Fit else settings
                return self._collect(kind, settings, *wanted)
            except SolveError as error:
                if library.diff1d_list(job.handle, None, 0) > 0:
                    error.result = self._collect(kind, settings, *wanted)
                raise
            finally:
                for topic, text in job.messages:
                    if topic == WARNING:
                        warnings.warn(text, Diff1dWarning, stacklevel=3)

    def _apply(self, settings: Settings, folder: Path) -> None:
        """New values alone spare the library from reading the config and its tables again."""
        job = self._job
        applied, self._applied = self._applied, None
        if applied and settings.differs_only_in_values_from(applied) and not self._inputs.changed():
            for name, value in settings.parameters.items():
                job.call(library.diff1d_set_parameter, c_text(name), value)
            return
        job.call(library.diff1d_clear)
        for assignment in settings.overrides + settings.write_tables(folder):
            job.call(library.diff1d_override, c_text(assignment))
        scalars = {f"parameters.{name}": value for name, value in settings.parameters.items()}
        for key, given in (settings.arrays | scalars).items():
            values = np.ascontiguousarray(given)
            job.call(library.diff1d_give, c_text(key), values.ctypes.data, values.size)

    def _collect(
        self, kind: type[Result], settings: Settings, times: Numbers | None, x: Numbers | None
    ) -> Result:
        job = self._job
        variables = job.variables()
        swept = {name: v.values for name, v in variables.items() if v.is_swept}
        self._inputs = InputFiles(job.input_files())
        recipe = Recipe(
            self._source, settings, self._inputs, kind is Fit, variables["x"].values, swept
        )
        variables = variables if times is None else at_times(variables, times)
        variables = variables if x is None else at_positions(variables, x)
        if kind is Result:
            return Result(variables, job.estimated_error(), recipe)
        report = "\n".join(text for topic, text in job.messages if topic == REPORT)
        return Fit(variables, job.estimated_error(), recipe, report)


def solve(
    config: Config,
    overrides: Overrides = None,
    *,
    times: ArrayLike | None = None,
    x: ArrayLike | None = None,
    **parameters: object,
) -> Result:
    """Solves a config once, and writes no file. See `Model` and `Model.solve`."""
    return Model(config)._run(Result, overrides, parameters, times, x)


def fit(config: Config, overrides: Overrides = None, **parameters: object) -> Fit:
    """Fits a config once, and writes no file. See `Model` and `Model.fit`."""
    return cast(Fit, Model(config)._run(Fit, overrides, parameters))
