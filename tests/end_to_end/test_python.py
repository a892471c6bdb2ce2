"""The Python package, as built by `make python`, and as pip installs it."""

import ctypes
import gc
import importlib
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import CPU, GPU, ROOT, close, has_reader, ini, read

pytestmark = [pytest.mark.unsanitized, pytest.mark.filterwarnings("error::UserWarning")]

SINE = {"parameters.D": 1, "parameters.A": 1, "grid.length": 1, "grid.points": 201}
SINE |= {"material.diffusivity": "D", "initial.u": "A * sin(pi * x)", "time.end": 0.1}
SINE |= {"left.value": 0, "right.value": 0, "probes.middle": 0.5}
TEXT = ini(SINE)
ENDLESS = {"time.method": "explicit", "time.end": 1e6, "run.device": "cpu"}


def decay(diffusivity, elapsed=0.1):
    return np.exp(-(np.pi**2) * np.asarray(diffusivity) * elapsed)


@pytest.fixture(scope="module")
def package():
    return importlib.import_module("diff1d")


def test_a_tiny_field_is_solved_and_the_callers_arithmetic_is_left_alone(package, tmp_path):
    (tmp_path / "tiny.ini").write_text(
        ini(SINE | {"parameters.A": 1e-290, "time.method": "implicit", "run.device": "cpu"})
    )
    close(package.solve(tmp_path / "tiny.ini")["u_middle"][-1] / 1e-290, decay(1), 1e-4)
    assert sys.float_info.min / 1000 > 0


EACH_KIND_OF_RESULT = pytest.mark.parametrize(
    "more",
    [
        {},
        {"units.x": "µm", "units.u": "K", "output.precision": "single", "output.stride": 7},
        {"sweep.D": "1, 2", "sweep.A": "1, 2, 3", "events.half": "u_middle < 0.5"},
        {"sweep.L": "1, 2", "grid.length": "L", "initial.u": "A * sin(pi * x / L)"},
        {"material.v.diffusivity": 1, "material.v.source": "u", "state.s.rate": "mean"},
        {"grid.length": "1 + t", "stages.a": "stage_time > 0.02", "stages.b": "mean > -1"}
        | {"time.cycles": 3},
    ],
    ids=["plain", "units", "sweep", "lengths", "coupled", "moving in stages"],
)


@pytest.mark.parametrize("device", [CPU, GPU])
@EACH_KIND_OF_RESULT
def test_a_result_equals_the_file(package, diff1d, device, more):
    stored = diff1d.solve(SINE | device | more)
    result = package.solve(diff1d.folder / "case.ini")
    assert set(result) == {name for name, v in stored.items() if isinstance(v, np.ndarray)}
    for name, values in result.items():
        np.testing.assert_array_equal(values, stored[name], strict=True)


@pytest.mark.skipif(not has_reader("netcdf4"), reason="xarray or netCDF4 is not installed")
@EACH_KIND_OF_RESULT
def test_to_xarray_equals_the_opened_file(package, diff1d, more):
    diff1d.solve(SINE | more)
    result = package.solve(diff1d.folder / "case.ini")
    dataset = result.to_xarray()
    with pytest.importorskip("xarray").open_dataset(diff1d.result) as opened:
        assert dataset.equals(opened)
        assert all(dataset[name].attrs == opened[name].attrs for name in result)


def test_settings_last_for_one_call(package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = package.Model(TEXT, {"parameters.A": 2})
    first = model.solve({"time.end": 0.05}, D=3)
    for settings, expected in [({"D": 2}, 2), ({"D": 0.5}, 0.5), ({}, 1), ({"D": [2]}, 2), ({}, 1)]:
        close(model.solve(**settings)["u_middle"][-1], 2 * decay(expected), 1e-4)
    close(first["u_middle"][-1], 2 * decay(3, 0.05), 1e-4)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("device", [CPU, GPU])
def test_arrays_make_a_sweep(package, device):
    model = package.Model(TEXT, device)
    diffusivity, amplitude = np.array([1, 2, 3]), np.array([5, 4, 3, 2, 1])[::2]
    paired = model.solve(D=diffusivity, A=amplitude)
    close(paired["u_middle"][-1], amplitude * decay(diffusivity), 2e-4)
    grid = model.solve(D=diffusivity[:, None], A=[1, 2])["u_middle"][-1]
    close(grid.reshape(3, 2), np.outer(decay(diffusivity), [1, 2]), 1e-4)
    mixed = model.solve({"sweep.A": [1, 2]}, D=diffusivity)
    assert len(mixed["member"]) == 6
    close(mixed["u_middle"][-1], mixed["A"] * decay(mixed["D"]), 1e-4)
    close(model.solve({"sweep.D": [1, 2]}, D=3)["u_middle"][-1:], [decay(3)], 1e-4)


def test_a_row_for_each_time(package):
    times = [0.08, 0.01, 0.08, 0, 1 / 30]
    result = package.solve(TEXT, {"output.snapshots": None}, times=times)
    assert result["time"].tolist() == times
    close(result["u_middle"], decay(1, np.array(times)), 1e-4)
    until = {"events.half": "u_middle < 0.5", "time.until": "half"}
    early, late = package.solve(TEXT, until, times=[0.01, 0.09])["u_middle"]
    assert abs(early - decay(1, 0.01)) < 1e-4 and np.isnan(late)


def test_starts_and_tables_as_arrays(package):
    start = np.sin(2 * np.pi * np.linspace(0, 1, 201))
    result = package.solve(TEXT, {"initial.u": start, "parameters.A": None}, D=[0.5, 1])
    close(result["u"][-1], np.outer(decay([2, 4]), start), 1e-4)
    graded = package.solve(TEXT, {"grid.grading": 20, "grid.points": 2001})
    pair = {"initial.u": (graded["x"], graded["u"][-1]), "parameters.A": None}
    close(package.solve(TEXT, pair)["u_middle"][-1], decay(2), 1e-4)
    ramp = {"table.k": ([0, 0.1], [0, 4]), "material.diffusivity": "D * k(t)"}
    close(package.solve(TEXT, ramp)["u_middle"][-1], decay(2), 1e-4)
    replaced = ini(SINE | {"table.k.file": "absent.csv", "table.k.columns": "a, b"})
    close(package.solve(replaced, ramp)["u_middle"][-1], decay(2), 1e-4)


@pytest.mark.parametrize(
    "overrides, keywords, message",
    [
        ({}, {"d": 1}, "no formula uses the parameter 'd'"),
        ({}, {"d": [1, 2]}, "no formula uses 'd'"),
        ({}, {"D": np.nan}, "finite"),
        ({}, {"D": np.ma.array([1, 2], mask=[0, 1])}, "nan at index 1"),
        ({}, {"D": []}, "takes from 1"),
        ({}, {"D": "2"}, "real numbers"),
        ({}, {"D": 1j}, "real numbers"),
        ({}, {"D": [1, 2], "A": [1, 2, 3]}, "cannot be paired"),
        ({}, {"times": [0.2]}, "output.times"),
        ({}, {"times": []}, "one or more"),
        (
            {"initial.u": np.zeros(200), "parameters.A": None},
            {},
            "200 values, and the grid has 201",
        ),
        ({"initial.v": np.zeros(201)}, {}, "unknown key 'v'"),
        ({"initial.u": np.zeros(201), "grid.points": None}, {}, "values for one grid"),
        ({"table.k": ([0, 1], [1])}, {}, "equal length"),
        ({"table.k": [0, 1, 2, 3]}, {}, "two arrays"),
        ({"table.k": ([1, 0], [1, 1])}, {}, "must increase"),
        ({"parameters.D": [1, 2]}, {}, "D=array"),
        ({"data.j": [0, 1]}, {}, "two arrays"),
        ({}, {"x": [0, 1.1]}, "within the stored points"),
        ({"state.s.rate": 1, "initial.u": np.zeros(201)}, {}, "state.s.initial"),
        ({"state.s.rate": 1, "initial.u": ([0, 1], [1, 1])}, {}, "state.s.initial"),
        ({"time.end": "1\0 0"}, {}, "null character"),
    ],
)
def test_bad_input_leaves_the_model_usable(package, overrides, keywords, message):
    model = package.Model(TEXT)
    model.solve(D=2)
    with pytest.raises(package.InputError, match=message):
        model.solve(overrides, **keywords)
    close(model.solve(D=3)["u_middle"][-1], decay(3), 1e-4)


def test_messages_are_the_commands(package, diff1d):
    path = diff1d.folder / diff1d.write(SINE)
    with pytest.raises(ValueError) as raised:
        package.solve(path, {"time.ned": 1})
    assert diff1d.call(path, "time.ned=1", status=2) == f"diff1d: {raised.value}\n"
    with pytest.warns(package.Diff1dWarning) as warned:
        package.solve(path, {"grid.points": 3})
    assert warned[0].filename == __file__
    assert f"warning: {warned[0].message}" in diff1d.call(path, "grid.points=3")


def test_a_failure_keeps_what_was_computed(package):
    growing = {"material.source": "A * u^2", "time.end": 1, "run.verify": False}
    with pytest.raises(package.SolveError, match="1 of 2") as raised:
        package.solve(TEXT, growing, A=[0.1, 50])
    result = raised.value.result
    assert result["status"][0] == 0 and np.isfinite(result["mean"][-1]).tolist() == [True, False]


@pytest.mark.fit
@pytest.mark.filterwarnings("default::UserWarning")
def test_a_fit_equals_the_commands(package, diff1d):
    h5py = importlib.import_module("h5py")
    diff1d.call("fit", ROOT / "configs/sorption.ini", "-o", diff1d.result)
    model = package.Model(ROOT / "configs/sorption.ini")
    guessed = model.solve()["mean"]
    fit = model.fit()
    with h5py.File(diff1d.result) as file:
        assert set(fit.parameters) == set(file["fit"].attrs["parameters"].decode().split())
        for name, values in fit.items():
            np.testing.assert_array_equal(values, file[name][...])
    first, *others = fit.parameters
    assert fit.errors[first] == fit[f"fit/{first}_error"] and first in fit.report
    assert list(model.fit(**{first: fit.parameters[first]}).parameters) == others
    assert np.array_equal(model.solve()["mean"], guessed)
    assert fit.to_xarray()["mean"][-1] == read(diff1d.result)["mean"][-1]


def test_ctrl_c_interrupts_and_other_threads_run(package):
    """The timer could not send its signal if the solve held the GIL."""
    model = package.Model(TEXT)
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model.solve(ENDLESS)
    signal.signal(signal.SIGINT, previous)
    used = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - used < 0.25
    close(model.solve()["u_middle"][-1], decay(1), 1e-4)


class HeapCounts(ctypes.Structure):
    """glibc's struct mallinfo2."""

    NAMES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = tuple((name, ctypes.c_size_t) for name in NAMES.split())


def resources_held():
    """What the process has taken and not given back.

    The resident size would not do: it includes free space in the heap, which comes and goes by
    megabytes. A thread that is never joined shows as mappings, those of its stack.
    """
    gc.collect()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = HeapCounts
    heap = mallinfo2()
    return {
        "heap bytes": heap.uordblks + heap.hblkhd,
        "Python blocks": sys.getallocatedblocks(),
        "mappings": len(Path("/proc/self/maps").read_text().splitlines()),
        "open files": len(os.listdir("/proc/self/fd")),
    }


# Caches make each count wander, by a fifth of this or less. Over 100,000 calls, the least leak in
# one of the five kinds of call is well above it: 20,000 blocks of 32 bytes.
ALLOWED_GROWTH = {"heap bytes": 256 << 10, "Python blocks": 2000, "mappings": 100, "open files": 0}


@pytest.mark.parametrize("calls", [2000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_calls_leak_nothing(package, calls):
    text = ini(SINE | {"grid.points": 11, "output.snapshots": 1, "run.verify": "false"})
    model = package.Model(text)

    def work(count):
        for i in range(count // 5):
            model.solve(D=1 + i / count)
            model.solve(D=2)
            model.solve({"table.k": ([0, 1], [1, 2]), "left.value": "k(t)"}, D=[1, 2])
            package.solve(text, D=3)
            with pytest.raises(package.InputError):
                model.solve(D=-1)

    work(1000)  # Fills the caches.
    before = resources_held()
    work(calls)
    for name, held in resources_held().items():
        assert held - before[name] <= ALLOWED_GROWTH[name], name


@pytest.mark.slow
def test_pip_installs_from_git_an_sdist_a_wheel_and_in_place(tmp_path):
    source = tmp_path / "source"
    ignored = shutil.ignore_patterns(".*", "build", "*.h5*", "__pycache__")
    shutil.copytree(ROOT, source, ignore=ignored)
    commit = "git init -q && git add . && git -c user.name=t -c user.email=t commit -qm source"
    subprocess.run(commit, shell=True, cwd=source, check=True)
    env = os.environ | {"NVCC": "", "CFLAGS": "-O0", "PYTHONPATH": "", "MAKEFLAGS": ""}

    def call(program, *arguments, cwd=tmp_path, **more):
        command = [tmp_path / "env/bin" / program, *arguments]
        return subprocess.run(command, cwd=cwd, env=env | more, capture_output=True, text=True)

    def pip(*arguments, **more):
        return call("python", "-m", "pip", *arguments, "--no-deps", "--no-build-isolation", **more)

    def works(done):
        assert done.returncode == 0, done.stdout + done.stderr
        check = f"abs(diff1d.solve({TEXT!r})['u_middle'][-1] - {decay(1)}) < 1e-4"
        script = f"import h5py, diff1d; assert {check}; print('diff1d', diff1d.__version__)"
        assert call("python", "-c", script).stdout == call("diff1d", "--version").stdout != ""
        assert call("python", "-m", "pip", "uninstall", "-y", "diff1d").returncode == 0

    venv = [sys.executable, "-m", "venv", "--system-site-packages", tmp_path / "env"]
    subprocess.run(venv, check=True)
    assert pip("wheel", f"git+file://{source}").returncode == 0
    wheel = next(tmp_path.glob("diff1d-*-py3-none-linux_*.whl"))
    assert any(name.endswith("/NOTICE") for name in zipfile.ZipFile(wheel).namelist())
    works(pip("install", "--no-index", wheel))

    call("python", "-c", "import setuptools.build_meta as m; m.build_sdist('..')", cwd=source)
    shutil.rmtree(source)
    with tarfile.open(next(tmp_path.glob("diff1d-*.tar.gz"))) as archive:
        archive.extractall(source)
    unpacked = next(source.iterdir())
    assert (unpacked / "docs/tutorial.md").exists()
    assert pip("install", "-e", unpacked, CC="false").returncode != 0
    works(pip("install", "-e", unpacked))
    works(pip("install", unpacked))
