"""Runs the real program in a folder of its own, and reads its files with real tools."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("DIFF1D_BUILD", "build")
PROGRAM = BUILD / "diff1d"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "odls_base_sigkill_timeout", "0"]  # Or each failure takes two seconds.

SLAB = {
    "grid.points": 101,
    "grid.dx": 1,
    "material.diffusivity": 1,
    "initial.u": "if(x < 50, 0, 1)",
    "time.dt": 0.2,
    "time.steps": 100,
}

# The manufactured fields are u = U and v = V. Their names carry their derivatives.
EXACT = {
    "U": "2 + sin(2 * x - t)",
    "Ut": "-cos(2 * x - t)",
    "Ux": "2 * cos(2 * x - t)",
    "Uxx": "-4 * sin(2 * x - t)",
    "V": "1 + x^3 * exp(-t)",
    "Vt": "-x^3 * exp(-t)",
    "Vx": "3 * x^2 * exp(-t)",
    "Vxx": "6 * x * exp(-t)",
}

# A process has hung if it takes so long. On a busy machine one GPU kernel may compile for 100 s.
HUNG_SECONDS = 400

GPU = pytest.param({"run.device": "gpu"}, marks=pytest.mark.gpu, id="gpu")
CPU = pytest.param({"run.device": "cpu"}, id="cpu")
STREAMED = pytest.param(
    {"run.device": "gpu", "run.gpu_memory": "300KB"}, marks=pytest.mark.gpu, id="streamed"
)


def slow(*values):
    """Parameters that only the slow tests try."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def unsanitized(*values):
    """Parameters that take too long under a sanitizer."""
    return [pytest.param(value, marks=pytest.mark.unsanitized) for value in values]


def ini(settings):
    """Config text from {"section.key": value}; None leaves a key out."""
    sections = {}
    for name, value in settings.items():
        section, key = name.rsplit(".", 1)
        if value is not None:
            sections.setdefault(section, []).append(f"{key} = {value}\n")
    return "".join(f"[{section}]\n" + "".join(lines) for section, lines in sections.items())


def lines_of(settings, name):
    """Of a key, and of its section."""
    section, key = name.rsplit(".", 1)
    lines = ini(settings).splitlines()
    first = lines.index(f"[{section}]")
    return first + 1, 1 + next(
        n for n in range(first, len(lines)) if lines[n].startswith(key + " ")
    )


def make(*arguments):
    """A target that uses this build as it is."""
    plugins = " ".join(map(str, BUILD.glob("diff1d-*.so")))
    settings = [f"BUILD={BUILD}", f"PLUGINS={plugins}", "SUBMAKE=:", "LDCONFIG=:"]
    subprocess.run(["make", "-s", *settings, *arguments], cwd=ROOT, check=True)


@functools.cache
def lacks_cminpack():
    command = [PROGRAM, "fit", ROOT / "configs/classic.ini", "--force"]
    return "without cminpack" in subprocess.run(command, capture_output=True, text=True).stderr


def read(path):
    """A file's datasets and root attributes, in one dictionary."""
    with h5py.File(path) as file:
        data = {name: item[...] for name, item in file.items() if isinstance(item, h5py.Dataset)}
        for name, value in file.attrs.items():
            data[name] = value.decode() if isinstance(value, bytes) else value
    return data


def read_fit(path):
    with h5py.File(path) as file:
        found = dict(file["fit"].attrs)
        file["fit"].visititems(
            lambda name, item: found.update({name: item[()]} if hasattr(item, "shape") else {})
        )
    return found


def whole_rows(path):
    try:
        with h5py.File(path) as file:
            return int(np.isfinite(file["time"][:]).sum())
    except FileNotFoundError:
        return 0


def close(got, expected, tolerance):
    """Unlike numpy's own, NaN is never close, and an empty array proves nothing."""
    error = np.abs(np.asarray(got) - expected)
    assert error.size > 0
    assert np.all(error <= tolerance), f"off by {error.max()}, more than {tolerance}"


def same_rows(got, expected, rows=None):
    """Every dataset with a row per time agrees to the bit."""
    for name, values in expected.items():
        if isinstance(values, np.ndarray) and name != "x":
            assert got[name][:rows].tobytes() == values[:rows].tobytes(), name


def meets_expectations(diff1d, path, *overrides, warning=None, **options):
    """Each `# expect` line of the config. `pytest -s` prints the errors."""
    command = "fit" if "\n[fit" in path.read_text() else "run"
    messages = diff1d.call(command, path, "-o", diff1d.result, *overrides, **options)
    data = read(diff1d.result)
    if command == "fit":
        data |= {f"fit/{name}": np.array(value) for name, value in read_fit(diff1d.result).items()}
    expectation = r"# expect ([\w/]+)(?:\[(\d+)\])?(?: at (\S+))? = (\S+) within (\S+)"
    lines = re.findall(expectation, path.read_text())
    assert lines and (f"warning: {warning}" in messages if warning else "warning" not in messages)
    for name, cycle, when, value, tolerance in lines:
        row = int(cycle) if cycle else {"": (), "end": -1}.get(when)
        if row is None:
            row = np.flatnonzero(np.isclose(data["time"], float(when)))[0]
        error = np.abs(data[name][row] - float(value)).max()
        print(f"\n{path.stem}: {name} = {value}, error {error:.1e}", end="")
        close(data[name][row], float(value), float(tolerance))


def resumes_and_extends(diff1d, settings):
    """A run that lost its later rows, and one of half the length, both go on to the same bits."""
    expected = diff1d.solve(settings)
    diff1d.result.rename(diff1d.part)
    with h5py.File(diff1d.part, "r+") as file:
        file["time"][3:] = np.nan
        for name in {"u", "w"} & file.keys():
            file[name][3:] = 99
    diff1d.call("resume", diff1d.part)
    same_rows(read(diff1d.result), expected)

    diff1d.solve(settings, f"time.end={settings['time.end'] / 2}")
    diff1d.call("resume", diff1d.result, f"time.end={settings['time.end']}")
    same_rows(read(diff1d.result), expected)


def orders(errors):
    return np.log2(np.array(errors[:-1]) / errors[1:])


ENGINES = {"netcdf4": "netCDF4", "h5netcdf": "h5netcdf"}  # xarray's, and the module of each.
TOOLS = {"h5dump": ["-A"], "ncdump": ["-v", "time,mean"]}


def has_reader(name):
    if name in TOOLS:
        return bool(shutil.which(name))
    return all(map(importlib.util.find_spec, ["xarray", ENGINES[name]]))


def opens_with(reader, path):
    if reader in TOOLS:
        done = subprocess.run([reader, *TOOLS[reader], path], capture_output=True, text=True)
        assert done.returncode == 0 and "mean" in done.stdout, done.stderr
        return
    with importlib.import_module("xarray").open_dataset(path, engine=reader) as dataset:
        assert dataset["mean"].dims in (("time",), ("time", "member"))
        assert np.isfinite(dataset["mean"].values[0]).all()


def opens_everywhere(path):
    """With every reader that is installed. test_each_reader counts the others as skipped."""
    assert np.isfinite(read(path)["mean"][0]).all()
    for reader in filter(has_reader, ENGINES | TOOLS):
        opens_with(reader, path)


class Diff1d:
    def __init__(self, folder):
        self.folder = folder
        self.result = folder / "output/case.h5"
        self.part = folder / "output/case.h5.part"
        self.started = []

    def write(self, settings):
        (self.folder / "case.ini").write_text(
            settings if isinstance(settings, str) else ini(settings)
        )
        return "case.ini"

    def start(self, *arguments, env=None, ranks=None, **options):
        env = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
        if any(name.startswith("FAULT_") for name in env):
            env |= {
                "LD_PRELOAD": str(BUILD / "faults.so"),
                "ASAN_OPTIONS": "verify_asan_link_order=0",
            }
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        command = [*([*MPIRUN, "-n", ranks] if ranks else []), PROGRAM, *arguments]
        self.started.append(
            subprocess.Popen(map(str, command), cwd=self.folder, env=env, **options)
        )
        return self.started[-1]

    def end(self, process, status):
        """Waits for the process, and returns all that it printed."""
        out, err = process.communicate(timeout=HUNG_SECONDS)
        assert process.returncode == status, err
        assert "HDF5-DIAG" not in err and "Sanitizer" not in err, err
        return out + err

    def call(self, *arguments, status=0, **options):
        return self.end(self.start(*arguments, **options), status)

    def solve(self, settings, *arguments, **options):
        self.messages = self.call("run", self.write(settings), "--force", *arguments, **options)
        return read(self.result)

    def steps(self):
        """Of the last solve."""
        return int(re.search(r"done: (\d+) ", self.messages)[1])

    def peak_bytes(self, *arguments, ranks=None):
        """Of each rank. A child inherits its parent's peak, so a small process stands between."""
        spawn = "import os, sys; done = os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)"
        report = "os.write(1, b'%d\\n' % done[2][2])"  # In one write, or ranks' lines can mix.
        measure = [sys.executable, "-S", "-c", f"{spawn}; {report}; sys.exit(done[1] != 0)"]
        command = [*([*MPIRUN, "-n", str(ranks)] if ranks else []), *measure, PROGRAM]
        done = subprocess.run(
            [*command, *arguments],
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return [1024 * int(line) for line in done.stdout.split()]

    def wait_for_rows(self, process, rows):
        deadline = time.monotonic() + HUNG_SECONDS
        while whole_rows(self.part) < rows:
            assert time.monotonic() < deadline, f"fewer than {rows} rows after {HUNG_SECONDS} s"
            assert process.poll() is None, process.communicate()
            time.sleep(0.005)

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
