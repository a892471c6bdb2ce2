"""Measures over x and t, [results], and a swept end."""

import numpy as np
import pytest
from harness import CPU, GPU, ROOT, close, lines_of, meets_expectations, opens_everywhere, read

CASES = ROOT / "tests/data/results"
REFERENCE = pytest.param({"run.device": "reference"}, id="reference")

# u = cos(pi x) exp(-D pi^2 t).
COSINE = {
    "parameters.D": 0.1,
    "grid.length": 1,
    "material.diffusivity": "D",
    "initial.u": "cos(pi * x)",
    "time.end": 1,
}
RATE = 0.1 * np.pi**2

# mean = t exp(-t), which peaks at t = 1.
PULSE = {
    "parameters.k": 1,
    "grid.length": 1,
    "material.diffusivity": 1,
    "left.flux": "(1 - k * t) * exp(-k * t)",
    "time.end": 3,
    "output.snapshots": 2,
    "results.peak": "highest(mean)",
    "results.moment": "at_highest(mean, t)",
    "results.dip": "lowest(inflow_left)",
    "results.then": "at_lowest(inflow_left, mean)",
    "results.usual": "average(mean)",
    "results.ratio": "mean / peak",
}


def of_pulse(k=1, end=3):
    return {
        "peak": np.exp(-1) / k,
        "moment": 1 / k,
        "dip": -np.exp(-2),
        "then": 2 * np.exp(-2) / k,
        "usual": (1 - (1 + k * end) * np.exp(-k * end)) / (k**2 * end),
        "ratio": k * end * np.exp(1 - k * end),
    }


def has_results(data, expected, tolerance=5e-4):
    for name, value in expected.items():
        close(data[name], value, tolerance)


@pytest.mark.parametrize("path", sorted(CASES.glob("*.ini")), ids=lambda path: path.stem)
def test_a_case(diff1d, path):
    meets_expectations(diff1d, path)


@pytest.mark.parametrize("device", [CPU, REFERENCE, GPU])
@pytest.mark.parametrize("points", [None, 401])
def test_measures_over_x(diff1d, device, points):
    series = {
        "series.energy": "integral(u^2)",
        "series.moment": "integral(x * u)",
        "series.first": "crossing(u^2 - 0.04)",
        "series.last": "last_crossing(u^2 - 0.04)",
        "series.none": "crossing(u - 2)",
        "events.arrives": "crossing(u - 0.2) < 0.35",
    }
    data = diff1d.solve(COSINE | series | device | {"grid.points": points})
    size = np.exp(-RATE * data["time"])
    close(data["energy"], size**2 / 2, 1e-4)
    close(data["moment"], -2 * size / np.pi**2, 1e-4)
    close(data["first"], np.arccos(0.2 / size) / np.pi, 1e-4)
    close(data["last"], 1 - data["first"], 1e-4)
    close(data["arrives"], np.log(np.cos(0.35 * np.pi) / 0.2) / RATE, 5e-4)
    assert np.isnan(data["none"]).all() and "warning" not in diff1d.messages


@pytest.mark.parametrize("geometry", ["slab", "cylinder", "sphere"])
def test_an_integral_is_weighted_as_the_total_is(diff1d, geometry):
    layers = {"grid.length": None, "material.diffusivity": None, "grid.geometry": geometry}
    layers |= {"layer.a.thickness": 0.4, "layer.a.diffusivity": "D", "layer.b.thickness": 0.6}
    data = diff1d.solve(COSINE | layers | {"layer.b.diffusivity": 1, "series.s": "integral(u)"})
    close(data["s"], data["total"], 1e-10)


def test_measures_follow_a_moving_end(diff1d):
    moving = {"grid.length": "1 + t", "initial.u": "x", "left.value": 0, "right.value": "1 + t"}
    series = {"series.s": "integral(u * x)", "series.place": "crossing(u - 0.9 * (1 + t))"}
    data = diff1d.solve(COSINE | moving | series | {"results.most": "highest(place)"})
    close(data["s"], (1 + data["time"]) ** 3 / 3, 3e-4)
    close(data["place"], 0.9 * (1 + data["time"]), 2e-4)
    close(data["most"], 1.8, 2e-4)


def test_measures_do_not_depend_on_the_stored_points(diff1d):
    settings = COSINE | {"grid.points": 201, "series.first": "crossing(u - 0.2)"}
    expected = diff1d.solve(settings)["first"]
    close(diff1d.solve(settings, "output.stride=50")["first"], expected, 0)


@pytest.mark.parametrize("device", [CPU, REFERENCE, GPU])
@pytest.mark.parametrize("snapshots", [1, 2, 1000])
def test_measures_over_t_lie_between_the_snapshots(diff1d, device, snapshots):
    has_results(diff1d.solve(PULSE | device | {"output.snapshots": snapshots}), of_pulse())
    assert "peak: 0.3678" in diff1d.messages and "warning" not in diff1d.messages


def test_measures_over_t_with_given_steps(diff1d):
    has_results(diff1d.solve(PULSE | {"grid.points": 21, "time.dt": 0.01}), of_pulse())


@pytest.mark.parametrize("device", [CPU, GPU])
def test_the_extremes_of_a_crossing_that_ceases(diff1d, device):
    settings = {"series.place": "crossing(u - 0.5)", "results.least": "lowest(place)"}
    settings |= {"results.last": "at_lowest(place, t)", "results.most": "highest(place)"}
    expected = {"least": 0, "last": np.log(2) / RATE, "most": 1 / 3}
    has_results(diff1d.solve(COSINE | settings | device), expected)


def test_a_result_may_use_the_end_of_the_cycles(diff1d):
    stages = {"stages.on": "stage_time >= 0.1", "stages.off": "stage_time >= 0.2", "time.cycles": 2}
    close(diff1d.solve(COSINE | stages | {"results.each": "cycles_end / 2"})["each"], 0.3, 1e-9)


def test_an_extreme_at_a_jump_or_an_end(diff1d):
    extremes = {"results.top": "highest(if(t < 0.3, t, 0))", "results.first": "highest(max)"}
    extremes |= {"results.late": "at_lowest(max, t)"}
    has_results(diff1d.solve(COSINE | extremes), {"top": 0.3, "first": 1, "late": 1}, 1e-5)


@pytest.mark.parametrize("count", [3, 70])
def test_each_member_has_its_own_end(diff1d, count):
    sweep = {"parameters.k": None, "sweep.k": f"linspace(1, 4, {count})", "time.end": "3 / k"}
    data = diff1d.solve(PULSE | sweep)
    has_results(data, of_pulse(data["k"], 3 / data["k"]))
    close(data["member_time"], np.outer([0, 1.5, 3], 1 / data["k"]), 1e-14)
    close(data["time"], data["member_time"][:, 0], 0)
    close(data["mean"], data["member_time"] * np.exp(-data["k"] * data["member_time"]), 1e-4)
    assert "peak" in diff1d.messages
    opens_everywhere(diff1d.result)
    for name in ("mean", "u"):
        line = diff1d.call("export", diff1d.result, name).splitlines()[-1]
        assert line.startswith(f"0.75,{count - 1},4,")


@pytest.mark.mpi
def test_ranks_share_the_members(diff1d):
    sweep = {"parameters.k": None, "sweep.k": "linspace(1, 4, 7)", "time.end": "3 / k"}
    data = diff1d.solve(PULSE | sweep, ranks=2)
    has_results(data, of_pulse(data["k"], 3 / data["k"]))


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("sweep", [{}, {"parameters.k": None, "sweep.k": "1, 2, 4"}])
def test_until_ends_the_measures_too(diff1d, device, sweep):
    until = {"events.falls": "inflow_left < -0.1", "time.until": "falls", "results.when": "falls"}
    data = diff1d.solve(PULSE | until | sweep | device)
    expected = of_pulse(data.get("k", 1), data["falls"])
    close(data["falls"] * data.get("k", 1), 1.409315, 1e-4)
    close(data["when"], data["falls"], 0)
    has_results(data, {name: expected[name] for name in ("peak", "usual", "ratio")} | {"dip": -0.1})


def test_an_extended_run_keeps_what_it_has_seen(diff1d):
    diff1d.solve(PULSE | {"output.snapshots": None, "output.interval": 0.75, "time.end": 1.5})
    diff1d.call("resume", diff1d.result, "time.end=3")
    has_results(read(diff1d.result), of_pulse())


def test_the_estimate_covers_a_result(diff1d):
    coarse = {"grid.points": 5, "output.keep": "narrow"}
    coarse |= {"series.s": "integral(u^20)", "results.narrow": "highest(s)"}
    data = diff1d.solve(COSINE | coarse)
    assert "warning: narrow is off" in diff1d.messages
    error = abs(data["narrow"] / 0.176197 - 1)
    assert error / 4 < data["estimated_error"] < 4 * error
    close(diff1d.solve(COSINE | coarse | {"grid.points": None})["narrow"], 0.176197, 2e-5)


@pytest.mark.parametrize(
    "others, key, value, words",
    [
        ({"results.b": "a"}, "results.a", "b + 1", "in a circle"),
        ({}, "results.a", "a", "in a circle"),
        ({}, "results.a", "amplitude(mean)", "periodic"),
        ({}, "results.a", "delay(mean)", "periodic"),
        ({}, "results.a", "u", "u"),
        ({}, "results.a", "highest(highest(mean))", "highest"),
        ({}, "results.a", "at_highest(mean)", "at_highest"),
        ({}, "results.mean", "1", "is taken"),
        ({}, "series.s", "highest(mean)", "[results]"),
        ({"results.a": "mean"}, "series.s", "a", "result"),
        ({}, "material.source", "integral(u)", "integral"),
    ],
)
def test_bad_input_is_refused_with_its_line(diff1d, others, key, value, words):
    settings = COSINE | others | {key: value}
    messages = diff1d.call("run", diff1d.write(settings), status=2)
    lines = [lines_of(settings, name)[1] for name in (key, *others)]
    assert any(f"case.ini:{line}:" in messages for line in lines) and words in messages
