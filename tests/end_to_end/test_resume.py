"""A resumed or extended run equals an unbroken one, bit for bit."""

import h5py
import numpy as np
import pytest
from harness import CPU, GPU, SLAB, STREAMED, close, opens_everywhere, read, same_rows

pytestmark = pytest.mark.writer

LAYERS = {
    "grid.geometry": "sphere",
    "grid.origin": 1,
    "grid.dx": 0.05,
    "material.conductivity": 0.004,
    "layer.a.thickness": 1,
    "layer.a.partition": 0.7,
    "layer.a.initial": "x",
    "layer.b.thickness": 1,
    "layer.b.partition": 3,
    "layer.b.capacity": 2,
    "right.h": 0.01,
    "right.ambient": 2,
    "probes.p": 1.5,
    "time.end": 20,
    "output.interval": 1.25,
}
TABLE = {"table.f.file": "f.csv", "table.f.beyond": "repeat", "left.value": "f(t)"}

PROBLEMS = {
    "slab": SLAB | {"output.every": 10},
    "single, stored as double": SLAB
    | {"run.precision": "single", "output.precision": "double", "output.every": 10},
    "split steps and a table": LAYERS | TABLE | {"time.dt": 0.07},
    "explicit, end alone": LAYERS
    | {"time.method": "explicit", "layer.b.conductivity": "0.002 + u^2 / 9999"},
    "exponential": LAYERS | {"left.value": 1, "material.source": "1 - u / 9"},
    "implicit": LAYERS | TABLE | {"layer.b.conductivity": "0.004 * exp(u / 9)"},
    "implicit, single": LAYERS | TABLE | {"run.precision": "single"},
    "implicit, fixed": LAYERS | TABLE | {"time.method": "implicit", "time.dt": 0.9},
}


def interrupt(diff1d, rows):
    """Leaves the result as a kill after that many rows would, with rubbish in the others."""
    diff1d.result.rename(diff1d.part)
    with h5py.File(diff1d.part, "r+") as file:
        file["time"][rows:] = np.nan
        file["u"][rows:] = 99


@pytest.fixture(params=PROBLEMS)
def problem(request, diff1d):
    (diff1d.folder / "f.csv").write_text("0,1\n1.3,2\n3,1\n")
    return PROBLEMS[request.param]


@pytest.mark.parametrize("rows", [1, 6])
def test_resuming_needs_only_the_file(diff1d, problem, rows):
    expected = diff1d.solve(problem)
    interrupt(diff1d, rows)
    inode = diff1d.part.stat().st_ino
    (diff1d.folder / "f.csv").unlink()
    (diff1d.folder / "case.ini").unlink()
    diff1d.call("resume", diff1d.part)
    same_rows(read(diff1d.result), expected)
    assert diff1d.result.stat().st_ino == inode


def test_extending(diff1d, problem):
    expected = diff1d.solve(problem)
    diff1d.solve(problem, "time.end=10")
    diff1d.call("resume", diff1d.result, "time.end=20")
    extended = read(diff1d.result)
    same_rows(extended, expected)
    opens_everywhere(diff1d.result)
    same_rows(diff1d.solve(extended["config"]), expected)


@pytest.mark.parametrize("device", [CPU, GPU, STREAMED])
def test_the_device_may_change(diff1d, device):
    (diff1d.folder / "f.csv").write_text("0,1\n1.3,2\n3,1\n")
    settings = PROBLEMS["split steps and a table"] | {
        "layer.b.thickness": 500,
        "run.device": "reference",
    }
    expected = diff1d.solve(settings)
    interrupt(diff1d, 5)
    diff1d.call("resume", diff1d.result, *(f"{key}={value}" for key, value in device.items()))
    got = read(diff1d.result)
    assert (got["device"], got["streamed"]) == (device["run.device"], "run.gpu_memory" in device)
    assert np.array_equal(got["u"], expected["u"])
    close(got["uptake_left"], expected["uptake_left"], 1e-12)


@pytest.mark.parametrize(
    "output, steps",
    [
        ({"output.every": 40}, [0, 40, 80, 100, 120, 150, 160, 200]),
        ({"output.snapshots": 3}, [0, 33, 67, 100, 133, 150, 167, 200]),
        ({"output.snapshots": 3, "output.spacing": "log"}, [0, 1, 10, 100, 150, 200]),
        ({"output.times": 5}, [0, 25, 100, 150, 200]),
    ],
)
def test_extending_keeps_the_rows_and_their_spacing(diff1d, output, steps):
    diff1d.solve(SLAB | output)
    diff1d.call("resume", diff1d.result, "time.steps=150")
    diff1d.call("resume", diff1d.result, "time.end=40")
    data = read(diff1d.result)
    close(data["time"], np.array(steps) * 0.2, 1e-13)
    assert np.array_equal(
        data["u"], diff1d.solve(SLAB | {"time.steps": 200, "output.every": 1})["u"][steps]
    )


def test_finishing_early_and_going_on_later(diff1d):
    expected = diff1d.solve(SLAB)
    interrupt(diff1d, 30)
    diff1d.call("finish", diff1d.part)
    assert len(read(diff1d.result)["time"]) == 30
    same_rows(read(diff1d.result), expected, 30)
    diff1d.call("resume", diff1d.result)
    same_rows(read(diff1d.result), expected)


def spoil(name, index, value):
    def change(file):
        (file[name] if name else file.attrs)[index] = value

    return change


@pytest.mark.parametrize(
    "settings, change, words, cause",
    [
        ({}, None, [], "is finished"),
        ({}, None, ["time.end=10"], "already reached"),
        ({}, None, ["material.diffusivity=2"], "cannot be changed"),
        ({}, spoil(None, "format_version", 2), ["time.end=30"], "newer diff1d"),
        ({}, spoil("u", (100, 50), 0.25), ["time.end=30"], "damaged"),
        ({}, spoil("time", 50, 3), [], "damaged"),
        ({}, lambda file: file.pop("mean"), ["time.end=30"], "damaged"),
        ({}, lambda file: file.attrs.pop("format_version"), [], "not written by diff1d"),
    ],
)
def test_refusals(diff1d, settings, change, words, cause):
    diff1d.solve(SLAB | settings)
    if change:
        with h5py.File(diff1d.result, "r+") as file:
            change(file)
    before = diff1d.files()
    assert cause in diff1d.call("resume", diff1d.result, *words, status=2)
    assert diff1d.files() == before


def test_cut_and_foreign_files(diff1d):
    diff1d.solve(SLAB)
    diff1d.part.write_bytes(diff1d.result.read_bytes()[:20000])
    assert "damaged" in diff1d.call("resume", diff1d.part, status=2)
    assert "not HDF5" in diff1d.call("resume", "case.ini", status=2)
