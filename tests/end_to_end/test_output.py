"""Schedules, and what the file holds."""

import os

import h5py
import numpy as np
import pytest
from harness import (
    CPU,
    ENGINES,
    GPU,
    SLAB,
    TOOLS,
    close,
    has_reader,
    opens_everywhere,
    opens_with,
    read,
    same_rows,
)

pytestmark = pytest.mark.writer


@pytest.mark.parametrize(
    "settings, times",
    [
        ({"output.every": 40}, [0, 8, 16, 20]),
        ({"output.every": 500}, [0, 20]),
        ({"output.interval": 7.5}, [0, 7.5, 15, 20]),
        ({"output.snapshots": 3}, [0, 6.6, 13.4, 20]),
        ({"output.times": "0, 0.1, min(3, 4), 20"}, [0, 0.1, 3, 20]),
        ({"output.snapshots": 3, "output.spacing": "log"}, [0, 0.2, 2, 20]),
        ({"output.snapshots": 50, "output.spacing": "log", "time.steps": 3}, [0, 0.2, 0.4, 0.6]),
        ({"time.steps": 4, "time.start": -1}, [-1, -0.8, -0.6, -0.4, -0.2]),
        ({"time.steps": 1000}, np.arange(101) * 2),
        ({"time.steps": None, "time.dt": 0.3, "time.end": 1}, [0, 0.3, 0.6, 0.9, 1]),
        (
            {
                "time.steps": None,
                "time.dt": None,
                "time.end": 1,
                "output.snapshots": 5,
                "output.spacing": "log",
            },
            [0, 1e-4, 1e-3, 1e-2, 0.1, 1],
        ),
    ],
)
def test_schedules(diff1d, settings, times):
    data = diff1d.solve(SLAB | settings)
    assert len(data["time"]) == len(times)
    close(data["time"], times, 1e-14)


@pytest.mark.parametrize("end, dt, steps", [(3, 0.001, 3000), (0.3, 0.1, 3), (1, 0.3, 4)])
def test_a_run_ends_on_its_end(diff1d, end, dt, steps):
    data = diff1d.solve(SLAB | {"time.steps": None, "time.dt": dt, "time.end": end})
    assert data["time"][-1] == end
    assert f"done: {steps} explicit steps" in diff1d.messages


@pytest.mark.parametrize("device", [CPU, GPU])
def test_times_never_drift_and_no_row_is_dropped(diff1d, device):
    data = diff1d.solve(
        SLAB
        | device
        | {"time.dt": 0.001, "time.steps": 30000, "output.interval": 0.001, "material.source": 1}
    )
    assert np.array_equal(data["time"], np.arange(30001) * 0.001)
    close(data["u"][:, 0], data["time"], 1e-9)


def test_a_time_inside_a_step_splits_it(diff1d):
    u = diff1d.solve(
        SLAB | {"initial.u": "cos(pi * x / 4)", "time.steps": 3, "output.times": "0.25, 0.3"}
    )["u"][:, 0]
    factors = 1 - 4 * np.sin(np.pi / 8) ** 2 * np.array([0, 0.2, 0.05, 0.05, 0.1, 0.2])
    close(u, np.cumprod(factors)[[0, 2, 3, 5]], 1e-14)


@pytest.mark.parametrize("device", [CPU, GPU])
def test_stride_field_and_precision_leave_the_series_alone(diff1d, device):
    settings = SLAB | device | {"initial.u": "sin(x^2)", "grid.dx": 2}
    full = diff1d.solve(settings)
    assert np.array_equal(full["min"], full["u"].min(axis=1)) and np.array_equal(
        full["max"], full["u"].max(axis=1)
    )
    close(full["total"], (full["u"][:, 1:] + full["u"][:, :-1]).sum(axis=1), 1e-13)
    close(full["mean"], full["total"] / 200, 1e-16)
    strided = diff1d.solve(settings | {"output.stride": 30, "output.precision": "single"})
    assert list(strided["x"]) == [0, 60, 120, 180, 200]
    assert np.array_equal(strided.pop("u"), full["u"][:, [0, 30, 60, 90, 100]].astype(np.float32))
    bare = diff1d.solve(settings | {"output.field": "false"})
    assert "u" not in bare and list(bare["x"]) == [0, 200]
    same_rows(full, strided)
    same_rows(full, bare)


def test_the_file_describes_itself(diff1d):
    data = diff1d.solve(
        SLAB | {"units.x": "µm", "units.time": "s", "units.u": '"a;b"'}, "time.dt=0.1"
    )
    assert (data["format_version"], data["method"], data["device"], data["streamed"]) == (
        1,
        "explicit",
        "cpu",
        0,
    )
    assert data["solve_seconds"] > 0 and data["diff1d_version"] in diff1d.call("--version")
    assert "case.h5" not in data["config"]
    assert os.listdir(diff1d.result.parent) == ["case.h5"]
    with h5py.File(diff1d.result) as file:
        assert [file[name].attrs["units"].decode() for name in ("x", "time", "u")] == [
            "µm",
            "s",
            "a;b",
        ]
        assert [axis[0].name for axis in file["u"].dims] == ["/time", "/x"]
    opens_everywhere(diff1d.result)
    again = diff1d.solve(data["config"])
    same_rows(again, data)
    assert again["config"] == data["config"]


def test_a_slow_disk_slows_the_run_and_loses_nothing(diff1d):
    settings = SLAB | {"grid.points": 300000, "initial.u": "sin(x)", "time.steps": 12}
    same_rows(diff1d.solve(settings, env={"FAULT_DELAY": 30}), diff1d.solve(settings))


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_rows(diff1d):
    def peak(steps):
        process = diff1d.start(
            "run", diff1d.write(SLAB), "-f", "output.every=1", f"time.steps={steps}"
        )
        peak = 0
        while process.poll() is None:
            with open(f"/proc/{process.pid}/status") as status:
                peak = max([peak] + [int(line.split()[1]) for line in status if "VmHWM" in line])
        assert process.returncode == 0
        return peak

    assert 0 < peak(300000) < peak(30000) + 8192


def test_an_initial_field_from_a_file(diff1d):
    first = diff1d.solve(SLAB | {"time.steps": 50})
    diff1d.result.rename(diff1d.folder / "first.h5")
    second = diff1d.solve(SLAB | {"time.steps": 50, "initial.u": None, "initial.file": "first.h5"})
    assert np.array_equal(second["u"][0], first["u"][-1])
    assert np.array_equal(second["u"][-1], diff1d.solve(SLAB)["u"][-1])
    with h5py.File(diff1d.folder / "own.h5", "w", libver="latest") as file:
        file["a/ints"] = np.arange(101)
        file["short"] = np.arange(7)
        file["bad"] = np.where(np.arange(101) == 9, np.nan, 0)
        file["words"] = np.array([b"a"] * 101)
    own = SLAB | {"initial.u": None, "initial.file": "own.h5"}
    assert np.array_equal(diff1d.solve(own, "initial.dataset=a/ints")["u"][0], np.arange(101))
    for dataset, cause in {
        "short": "7 values",
        "bad": "x = 9",
        "u": "no dataset",
        "words": "as numbers",
    }.items():
        assert cause in diff1d.call("run", "case.ini", "-f", f"initial.dataset={dataset}", status=2)
    assert read(diff1d.result)["u"][0, 9] == 9


@pytest.mark.parametrize("reader", ENGINES | TOOLS)
def test_each_reader(diff1d, reader):
    if not has_reader(reader):
        pytest.skip(f"{reader} is not installed")
    diff1d.solve(SLAB)
    opens_with(reader, diff1d.result)
