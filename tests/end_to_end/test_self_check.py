"""A run's estimate of its own error, its warnings, and `converge`."""

import re
from math import pi

import h5py
import numpy as np
import pytest
from harness import CPU, GPU, ROOT, close, meets_expectations, read, same_rows, slow
from random_problems import true_errors, truth_of

HARD = ROOT / "tests/data/hard"
MODE = {
    "grid.length": 1,
    "grid.points": 81,
    "material.diffusivity": 1,
    "initial.u": "cos(pi * x)",
    "time.end": 0.2,
    "output.snapshots": 10,
}


def warnings(diff1d):
    return re.findall(r"warning: (.*)", diff1d.messages)


def true_error(diff1d, settings):
    run = diff1d.solve(settings)
    messages = diff1d.messages
    truth = diff1d.solve(truth_of(settings, run["time"]) | {"time.tolerance": 1e-11})
    diff1d.messages = messages
    return run["estimated_error"], max(true_errors(run, truth).values())


@pytest.mark.parametrize(
    "name, cause",
    [
        ("dx_in_wrong_unit", r"grid is too coarse.*Lower grid\.dx"),
        ("narrow_start", r"initial\.u changes quickly near.*Raise grid\.points"),
        ("point_release", r"initial\.u tests x with ==.*initial\.average"),
        ("pulse_within_a_step", r"left\.flux jumps at t = 1e-06.*Lower time\.dt"),
        ("thin_skin", r"has spread only 1e-05 from the left end.*Raise grid\.points"),
    ],
)
def test_a_wrong_answer_gets_a_warning_that_names_the_cause(diff1d, name, cause):
    diff1d.solve((HARD / f"{name}.ini").read_text())
    assert [bool(re.search(cause, text)) for text in warnings(diff1d)] == [True]
    assert "not good enough" in diff1d.call("converge", "case.ini")


def test_a_field_that_regrows_is_right_with_no_warning(diff1d):
    meets_expectations(diff1d, HARD / "regrowth.ini")


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"material.diffusivity": "if(abs(x - 0.5031) < 1e-3, 1e-4, 1)"}, "diffusivity jumps"),
        (
            {
                "material.capacity": "1 + 3e3 * exp(-((x - 0.207) / 3e-4)^2)",
                "material.conductivity": 1,
                "material.diffusivity": None,
            },
            "capacity changes quickly",
        ),
        (
            {"material.source": "2e5 * exp(-((t - 0.0512345) / 1e-6)^2)", "time.dt": 5e-5},
            "source changes quickly",
        ),
        ({"state.s.rate": "1", "material.source": "3e3 * exp(-((x - 0.207) / 3e-4)^2)"}, None),
        pytest.param(
            {"time.method": "implicit", "time.steps": 10, "left.value": "sin(200 * t)"},
            "time steps are too long",
            marks=pytest.mark.unsanitized,
        ),
        (
            {
                "time.method": "implicit",
                "time.tolerance": 0.1,
                "time.end": 40,
                "material.source": "u * sin(t)^2",
                "initial.u": 1,
                "output.snapshots": 1,
            },
            None,
        ),
    ],
)
@pytest.mark.unsanitized
def test_what_falls_between_samples_is_right_or_warned_of(diff1d, settings, cause):
    _, error = true_error(diff1d, MODE | settings)
    assert warnings(diff1d) or error < 0.05
    assert cause is None or (error > 0.02 and cause in warnings(diff1d)[0])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"grid.points": 9},
        {"grid.points": 1001},
        {"time.steps": 4000},
        {"time.steps": 50, "time.method": "implicit"},
        {"time.method": "implicit", "grid.points": 2001, "time.tolerance": 1e-4},
        {"material.diffusivity": "1 + u^2", "probes.p": 0.333},
        {"grid.geometry": "sphere", "right.h": 2, "right.ambient": -1},
        {"material.velocity": 3, "left.value": 1, "right.outflow": "true"},
        {"material.source": "v - u", "material.v.source": "u^2 - v"},
    ],
    ids=str,
)
def test_on_a_smooth_problem_the_estimate_is_within_a_factor_of_three(diff1d, settings):
    estimate, error = true_error(diff1d, MODE | settings)
    close(np.log(estimate / error), 0, np.log(3))


@pytest.mark.parametrize("grid", [{"grid.periodic": "true"}, {"grid.grading": 4}], ids=str)
def test_the_estimate_on_other_grids(diff1d, grid):
    data = diff1d.solve(MODE | grid | {"initial.u": "cos(2 * pi * x)", "time.end": 0.05})
    exact = np.exp(-4 * pi**2 * data["time"][:, None]) * np.cos(2 * pi * data["x"])
    error = np.abs(data["max"] - exact[:, 0]).max() / np.ptp(exact[:, 0])
    error = max(error, np.abs(data["min"] + exact[:, 0])[1:].max() / np.ptp(exact[:, 0]))
    close(np.log(data["estimated_error"] / error), 0, np.log(3))


@pytest.mark.parametrize("device", [CPU, GPU])
def test_the_check_is_one_line_and_changes_no_bit(diff1d, device):
    settings = MODE | device | {"time.steps": 4000, "probes.p": 0.3}
    checked = diff1d.solve(settings)
    printed = re.findall(r"^estimated error: (\S+) of the range", diff1d.messages, re.M)
    close(np.array(printed, float) / checked["estimated_error"], [1], 0.05)
    unchecked = diff1d.solve(settings, "run.verify=false")
    assert np.isnan(unchecked["estimated_error"]) and "estimated" not in diff1d.messages
    same_rows(checked, unchecked)


@pytest.mark.parametrize(
    "output", [{"output.field": "false"}, {"output.stride": 7}, {"output.snapshots": 5000}], ids=str
)
def test_it_judges_whatever_is_stored(diff1d, output):
    close(
        diff1d.solve(MODE | output)["estimated_error"] / diff1d.solve(MODE)["estimated_error"],
        1,
        0.3,
    )
    diff1d.solve(MODE | output | {"material.diffusivity": 1e-6, "right.value": 1})
    assert "grid is too coarse" in warnings(diff1d)[0]


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "change",
    [
        {"time.method": "steady", "time.end": None, "material.source": "-1e5 * u"},
        {"material.diffusivity": "2 * max(u, 0)"},
        {"material.diffusivity": "exp(2 * u)", "grid.points": None},
    ],
)
def test_a_slow_machine_gives_the_same_grid_and_estimate(diff1d, change):
    settings = {"grid.length": 1, "grid.points": 41, "material.diffusivity": 1, "left.value": 1}
    settings |= {"time.end": 0.1} | change
    expected = diff1d.solve(settings, "--quiet")
    warnings = diff1d.messages
    got = diff1d.solve(settings, "--quiet", env={"FAULT_CLOCK": 1000})
    same_rows(got, expected)
    close(got["estimated_error"], expected["estimated_error"], 0)
    assert diff1d.messages == warnings


def test_a_start_from_a_file_and_a_resumed_run_are_checked(diff1d):
    expected = diff1d.solve(MODE)["estimated_error"]
    diff1d.solve(MODE | {"time.end": 0.1, "output.snapshots": 5})
    diff1d.call("resume", diff1d.result, "time.end=0.2")
    close(read(diff1d.result)["estimated_error"] / expected, 1, 0.01)
    with h5py.File(diff1d.folder / "start.h5", "w") as file:
        file["u"] = np.cos(pi * np.linspace(0, 1, 81))
    from_file = MODE | {"initial.u": None, "initial.file": "start.h5"}
    close(np.log(diff1d.solve(from_file)["estimated_error"] / expected), 0, np.log(3))
    assert "is good enough" in diff1d.call("converge", "case.ini")
    for thinned in ["output.stride=2", "output.field=false"]:
        close(np.log(diff1d.solve(from_file, thinned)["estimated_error"] / expected), 0, np.log(3))


@pytest.mark.unsanitized
def test_a_large_run_is_checked(diff1d):
    large = MODE | {"grid.points": 2**20 + 2, "output.snapshots": 1, "output.field": "false"}
    assert diff1d.solve(large)["estimated_error"] < 1e-5 and not warnings(diff1d)
    diff1d.solve(large | {"initial.u": "abs(x - 0.1234567) < 1e-7"})
    assert "initial.u jumps at x = 0.1235" in warnings(diff1d)[0]
    diff1d.solve(large | {"material.diffusivity": 1e-15, "left.value": 2})
    assert "has spread only" in warnings(diff1d)[0]


# These have more features than can be listed, or than a graded grid can follow.
LARGE = {"grid.points": 2000001, "grid.dx": 1, "material.diffusivity": 1, "time.dt": 0.2}
LARGE |= {"time.steps": 2, "output.snapshots": 1, "output.field": "false"}
SLOW_PATTERNS = [
    "sin(x / 100)",
    "abs(sin(x / 100))",
    "max(0, sin(x / 300))",
    "sin(x / 300) > 0.3",
    "mod(x, 500) / 500",
    "abs(mod(x, 777.7) - 300) / 400",
    "sin(2 * pi * mod(x, 500) / 500)",
]


@pytest.mark.parametrize("pattern", SLOW_PATTERNS)
def test_many_resolved_kinks_or_jumps_give_no_warning_and_hide_no_spike(diff1d, pattern):
    diff1d.solve(LARGE | {"initial.u": pattern})
    assert warnings(diff1d) == []
    diff1d.solve(LARGE | {"initial.u": f"20 + 3 * (({pattern}) + exp(-((x - 1.9e6) / 0.3)^2))"})
    assert "changes quickly near x = 1.9e+06" in warnings(diff1d)[0]


WALL = {"grid.length": 0.3, "grid.points": 101, "material.diffusivity": 1e-6, "right.value": 0}
WALL |= {"time.method": "implicit", "output.snapshots": 20}
DAILY = "sin(2 * pi * t / 86400)"


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "settings",
    [
        *slow({"left.value": DAILY, "time.dt": 60}),
        *slow({"left.value": f"max(0, {DAILY})", "time.dt": 60}),
        {"left.value": f"abs({DAILY})", "time.dt": 600},
        {"left.value": DAILY, "material.diffusivity": "1e-6 * (1 + u^2)"},
    ],
    ids=str,
)
def test_a_year_of_steps_on_a_small_grid_gets_an_estimate(diff1d, settings):
    problem = WALL | settings | {"time.end": 20 * 2627 * 600}
    run = diff1d.solve(problem)
    assert warnings(diff1d) == []
    finer = {"grid.points": 801, "output.stride": 8, "time.dt": None, "run.verify": "false"}
    error = max(true_errors(run, diff1d.solve(problem | finer)).values())
    assert error / 3 < run["estimated_error"] < 3 * error


def test_a_flux_does_not_count_at_a_jump_on_the_end_time(diff1d):
    sawtooth = {"left.value": "mod(t, 86400) / 86400", "time.dt": 60, "time.end": 3 * 86400}
    assert diff1d.solve(WALL | sawtooth)["estimated_error"] < 0.02 and warnings(diff1d) == []


def test_a_sweep_checks_its_extreme_members(diff1d):
    settings = MODE | {"material.diffusivity": "d", "left.value": "a", "sweep.a": "2, 3"}
    assert diff1d.solve(settings | {"sweep.d": "1, 0.5, 2"})["estimated_error"] < 0.01
    assert not warnings(diff1d)
    assert diff1d.solve(settings | {"sweep.d": "1, 1e-5, 2"})["estimated_error"] > 0.1
    assert len(warnings(diff1d)) == 1 and "d = 1e-05" in diff1d.messages


@pytest.mark.slow
def test_a_noisy_flux_in_single_precision_is_named(diff1d):
    settings = {"grid.length": 1, "grid.points": 201, "grid.grading": 100, "initial.u": "x"}
    settings |= {"material.diffusivity": 1, "left.value": 1, "time.end": 1}
    exact = diff1d.solve(settings)["inflow_left"][-1]
    assert not warnings(diff1d)
    for method in ("explicit", "auto", "implicit"):
        data = diff1d.solve(settings, "run.precision=single", f"time.method={method}")
        is_named = any("run.precision = double" in text for text in warnings(diff1d))
        assert is_named or abs(data["inflow_left"][-1] / exact - 1) < 0.02, method
        assert is_named or method != "explicit"


def test_a_flux_is_also_held_against_its_own_value(diff1d):
    settings = {"grid.length": 1, "grid.points": 601, "material.diffusivity": 1, "time.end": 1}
    settings |= {"initial.u": "x", "left.value": 1, "time.method": "explicit"}
    data = diff1d.solve(settings, "run.precision=single")
    assert data["estimated_error"] < 0.02 and data["inflow_left"][-1] > 1.1 * 0.0616
    assert re.match(r"inflow_left is off by about 1\d% of its value.*= double", warnings(diff1d)[0])


@pytest.mark.parametrize("forcing", ["sin(2 * pi * t)", "mod(t, 1) < 0.5"])
@pytest.mark.unsanitized
def test_default_snapshots_that_alias_a_forcing_are_named(diff1d, forcing):
    settings = MODE | {"left.flux": forcing, "output.snapshots": None, "time.end": 100}
    diff1d.solve(settings)
    assert [
        bool(re.search(r"left\.flux has at least (99|100) periods.*output\.interval", text))
        for text in warnings(diff1d)
    ] == [True]
    for change in ("output.snapshots=100", "time.end=10"):
        diff1d.solve(settings, change)
        assert "periods" not in diff1d.messages


def test_converge_judges_every_snapshot_and_series(diff1d):
    settled = MODE | {"grid.points": 21, "left.value": 0, "time.end": 9, "output.snapshots": None}
    report = diff1d.call("converge", diff1d.write(settled | {"output.times": "1e-4, 0.1"}))
    assert "not good enough" in report and "grid.points" in report
    report = diff1d.call("converge", diff1d.write(MODE | {"time.method": "implicit"}))
    assert "The answer is good enough" in report and report.count("solving") == 5
    assert "solving" not in diff1d.call("converge", "case.ini", "--quiet")


def test_converge_distrusts_an_odd_order(diff1d):
    report = diff1d.call("converge", HARD / "thin_skin.ini")
    assert "cannot be trusted" in report and "is off by about" in report


def test_a_pulse_among_many_snapshots_is_checked(diff1d):
    flash = {
        "grid.length": 0.01,
        "material.conductivity": 20,
        "material.capacity": 4e6,
        "left.flux": "1e6 * (t > 61.29) * (t < 61.3)",
        "time.end": 100,
        "output.interval": 0.1,
    }
    peak = 2e6 * np.sqrt(0.01 / (np.pi * 20 * 4e6))
    coarse = diff1d.solve(flash | {"grid.points": 21})
    close(coarse["estimated_error"], 1 - coarse["max"].max() / peak, 0.03)
    assert "is off by about" in diff1d.messages
    assert "not good enough" in diff1d.call("converge", "case.ini")
    close(diff1d.solve(flash)["max"].max(), peak, 2e-4 * peak)


@pytest.mark.unsanitized
def test_a_sweep_checks_members_between_its_ends(diff1d):
    fronts = {
        "sweep.a": "linspace(-0.1, 1.1, 13)",
        "grid.length": 100,
        "grid.points": 101,
        "material.diffusivity": 1,
        "material.source": "4 * u * (1 - u) * (u - a)",
        "initial.u": "0.5 + 0.4 * cos(pi * x / 100)",
        "time.end": 30,
    }
    assert diff1d.solve(fronts)["estimated_error"] > 0.2
    assert "off by about" in diff1d.messages and "This is member 9" in diff1d.messages


def test_converge_says_which_fluxes_it_leaves_out(diff1d):
    held = {"grid.length": 1, "grid.points": 201, "material.diffusivity": 1, "left.value": 1}
    diff1d.write(held | {"left.value": "t < 0.5", "time.end": 1, "output.times": "0.1, 0.5"})
    assert "The fluxes of 1 snapshot are left out" in diff1d.call("converge", "case.ini")
