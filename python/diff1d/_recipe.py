"""All that a solve was given, from which it can be run into a file."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from ._errors import InputError
from ._inputs import InputFiles
from ._job import ARRAYS_FOLDER, Job, c_text
from ._library import library
from ._settings import Settings
from ._values import Columns, Numbers, config_text


@dataclass(frozen=True)
class Source:
    """A config's text, and the path from which its input files are found."""

    text: bytes
    path: str

    def load(self) -> Job:
        job = Job()
        job.call(library.diff1d_load_text_as, self.text, c_text(self.path))
        return job


@dataclass(frozen=True)
class Recipe:
    source: Source
    settings: Settings
    inputs: InputFiles
    is_fit: bool
    x: Numbers
    swept: dict[str, Numbers]

    def save(self, path: str | os.PathLike[str], force: bool) -> None:
        if changed := self.inputs.changed():
            raise InputError(
                f"{changed[0]} has changed since this result was solved, so saving would store "
                "another result. Solve again, or keep this one with pickle or to_xarray()"
            )
        file = Path(path).expanduser().absolute()
        with tempfile.TemporaryDirectory(prefix=ARRAYS_FOLDER) as folder:
            overrides = self._as_overrides(Path(folder))
            overrides += [f"output.file={file}", f"output.overwrite={force}"]
            job = self.source.load()
            for assignment in overrides:
                job.call(library.diff1d_override, c_text(assignment))
            job.call_interruptibly(library.diff1d_fit if self.is_fit else library.diff1d_run)

    def _as_overrides(self, folder: Path) -> list[str]:
        """A file's config can hold no arrays, so they become tables, which the file keeps."""
        settings = replace(self.settings, tables=dict(self.settings.tables))
        overrides = list(settings.overrides)
        for name, value in settings.parameters.items():
            overrides += [
                f"fit.{name}=",
                f"sweep.{name}=",
                f"parameters.{name}={config_text(value)}",
            ]
        for key, values in settings.arrays.items():
            section, _, name = key.partition(".")
            if section == "table":
                settings.tables[key] = Columns.of(key, values)
            elif section != "sweep":
                pair = values if section == "profile" else (self.x, values)
                settings.tables[f"table.start_of_{name}"] = Columns.of(key, pair)
                overrides += [f"initial.{name}=start_of_{name}(x)"]
                overrides += ["initial.average=false"] if section == "initial" else []
        if any(key.startswith("sweep.") for key in settings.arrays):
            Columns(list(self.swept), list(self.swept.values())).write(folder / "sweep.csv")
            overrides += [f"{key}.{name}=" for name in self.swept for key in ("sweep", "fit")]
            overrides += ["sweep.samples=", "sweep.seed=", f'sweep.file="{folder / "sweep.csv"}"']
        return overrides + settings.write_tables(folder)
