"""[series], [events] and time.until."""

import h5py
import numpy as np
import pytest
from harness import (
    CPU,
    GPU,
    ROOT,
    STREAMED,
    close,
    meets_expectations,
    opens_everywhere,
    read,
    same_rows,
)

CASES = ROOT / "tests/data/questions"
METHODS = ["explicit", "implicit", "exponential"]

# The mean falls as exp(-rate t), whatever the grid.
DECAY = {
    "parameters.rate": 2,
    "grid.length": 1,
    "grid.points": 41,
    "material.diffusivity": 1,
    "material.source": "-rate * u",
    "initial.u": "1 + cos(pi * x)",
    "time.end": 2,
    "events.half": "mean <= 0.5",
}

# The total is the time for which the flux has been on.
CHARGE = {
    "parameters.level": 0.5,
    "grid.length": 1,
    "grid.points": 41,
    "material.diffusivity": 1,
    "left.flux": "if(t < full, 1, if(t < full + 0.25, 0, -2))",
    "events.full": "total >= level",
    "events.empty": "t > full && total <= 0.1",
    "time.end": 2,
}


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", ["charge_and_rest", "cooked", "release"])
def test_known_answers(diff1d, case, method, device):
    if (case, method, device["run.device"]) == ("charge_and_rest", "exponential", "gpu"):
        device = {"run.device": "auto"}  # Jumps with a formula of t are the CPU's.
    overrides = [f"time.method={method}", f"run.device={device['run.device']}"]
    meets_expectations(diff1d, CASES / f"{case}.ini", *overrides)
    assert read(diff1d.result)["method"] == method


def test_an_end_is_released_at_a_given_time(diff1d):
    meets_expectations(diff1d, CASES / "drive_in.ini")


@pytest.mark.parametrize("method", METHODS)
def test_an_event_changes_no_bit_and_ignores_the_snapshots(diff1d, method):
    problem = DECAY | {"time.method": method}
    plain = diff1d.solve(problem | {"events.half": None})
    watched = diff1d.solve(problem)
    assert f"event half: t = {watched['half']:.7g}" in diff1d.messages
    same_rows(watched, plain)
    close(watched["half"], np.log(2) / 2, 1e-4 if method == "explicit" else 1e-6)
    alone = diff1d.solve(problem | {"output.snapshots": 1})
    close(alone["half"], watched["half"], 1e-6 if method == "explicit" else 1e-7)
    opens_everywhere(diff1d.result)


@pytest.mark.parametrize(
    "steps", [{"time.dt": 1e-4}, {"time.dt": 0.01, "time.method": "implicit"}], ids=str
)
def test_fixed_steps_end_on_their_own_crossing(diff1d, steps):
    data = diff1d.solve(DECAY | steps | {"time.until": "half", "output.interval": 0.1})
    close(data["time"], [0, 0.1, 0.2, 0.3, data["half"]], 1e-15)
    close(data["mean"][-1], 0.5, 1e-8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "condition, time",
    [
        ("abs(mean - 0.5) < 1e-7", np.log(2) / 2),
        ("(mean - 0.5)^2 < 1e-14", np.log(2) / 2),
        ("mean < 0.5 && mean > 0.499999", np.log(2) / 2),
        ("t > 1.23456 && t < 1.23457", 1.23456),
        ("!(mean > 0.25) || t > 1", np.log(4) / 2),
        ("mean > 0.9", 0),
        ("mean > 1.0001", np.nan),
        pytest.param("mean - mean > 0", np.nan, marks=pytest.mark.slow),
        pytest.param("abs(total - mean) > 1e-9", np.nan, marks=pytest.mark.slow),
    ],
)
def test_conditions(diff1d, method, condition, time):
    settings = {"events.half": condition, "output.snapshots": 1, "time.method": method}
    found = diff1d.solve(DECAY | settings)["half"]
    if np.isnan(time):
        assert np.isnan(found) and "event half: not reached" in diff1d.messages
    else:
        close(found, time, 2e-4 if method == "explicit" else 1e-5)


PASSING = {
    "a peak at a probe": {"initial.u": "exp(-((x - 0.3) / 0.03)^2)", "time.end": 50},
    "a flash": {"left.flux": "1e3 * (t > 31.4) * (t < 31.401)", "probes.p": 0.1},
    "a smooth flash": {"left.flux": "1e3 * exp(-((t - 31.4) / 0.002)^2)", "probes.p": 0.1},
    "a wave": {"left.value": "t * sin(9 * t)", "time.end": 5},
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", PASSING)
@pytest.mark.unsanitized
def test_an_event_that_holds_only_at_the_top_of_a_peak(diff1d, name, method):
    if method == "exponential" and name in ("a smooth flash", "a wave"):
        method = "auto"
    body = {"grid.length": 1, "grid.points": 101, "material.diffusivity": 1, "right.value": 0}
    problem = body | {"probes.p": 0.4, "time.end": 40, "time.method": method} | PASSING[name]
    first = 31.39 if "flash" in name else 0
    times = f"linspace({first}, {5 if name == 'a wave' else first + 0.03}, 5001)"
    dense = diff1d.solve(problem | {"output.times": times, "output.field": "false"})
    level = 0.999 * dense["u_p"].max()
    after = np.argmax(dense["u_p"] >= level)
    events = {"events.top": f"u_p >= {level}", "events.above": f"u_p >= {level / 0.998}"}
    data = diff1d.solve(problem | events | {"output.snapshots": 1})
    error = 3e-4 if method == "explicit" else 1e-5
    close(data["top"], dense["time"][after], np.diff(dense["time"])[after - 1] + error)
    assert np.isnan(data["above"])


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "solver",
    [{"time.method": "explicit"}, {"time.method": "implicit"}, {"material.w.source": "u"}],
    ids=str,
)
def test_a_protocol(diff1d, solver, device):
    data = diff1d.solve(CHARGE | solver | device | {"time.until": "empty"})
    tolerance = 1e-3 if "explicit" in solver.values() else 1e-7
    close([data["full"], data["empty"], data["time"][-1]], [0.5, 0.95, 0.95], tolerance)
    close(data["total"][-1], 0.1, 1e-7)
    assert "warning" not in diff1d.messages


def test_an_event_is_infinite_until_it_happens(diff1d):
    series = {"series.since": "t - half", "series.known": "half < 100", "units.since": "s"}
    data = diff1d.solve(DECAY | series)
    is_after = data["time"] > data["half"]
    assert np.array_equal(data["known"], is_after)
    assert np.array_equal(data["since"], np.where(is_after, data["time"] - data["half"], -np.inf))


def test_charge_hold_and_rest(diff1d):
    hold = {
        "left.flux": "if(t < full, 1, 0)",
        "left.value": 0.8,
        "left.held": "t >= full && t < tapered",
        "probes.face": 0,
        "events.full": "u_face >= 0.8",
        "events.empty": None,
        "events.tapered": "t > full && inflow_left < 0.05",
        "parameters.level": None,
        "grid.points": 201,
        "time.end": 4,
    }
    data = diff1d.solve(CHARGE | hold)
    close(data["full"], 0.4686, 2e-4)  # The face is at t + 1/3, less 2 exp(-pi^2 t) / pi^2.
    close(data["u_face"][(data["time"] > data["full"]) & (data["time"] < data["tapered"])], 0.8, 0)
    close(
        data["u"][-1], 0.8 - 0.05 / (np.pi / 2) ** 2, 1e-5
    )  # The slowest mode is all that is left.


def test_series_use_each_other_and_serve_states(diff1d):
    series = {
        "series.twice": "2 * lost",
        "series.lost": "1 - mean",
        "series.balance": "total + rate * exposure - 1",
        "state.exposure.rate": "1 - lost",
        "events.half": "exposure > 0.25",
    }
    data = diff1d.solve(DECAY | series)
    assert np.array_equal(data["twice"], 2 * (1 - data["mean"]))
    close(data["balance"], 0, 1e-9)
    close(data["half"], np.log(2) / 2, 1e-6)
    assert "warning" not in diff1d.messages


def test_until_stops_before_a_blow_up(diff1d):
    runaway = {"material.source": "u^2", "initial.u": 1, "events.half": "max > 1000"}
    data = diff1d.solve(DECAY | runaway | {"parameters.rate": None, "time.until": "half"})
    close(data["time"][-1], 0.999, 1e-5)
    assert not diff1d.part.exists() and "warning" not in diff1d.messages


@pytest.mark.parametrize("condition, rows", [("mean > 0.9", 1), ("mean < 0", 101), ("t >= 1", 51)])
def test_until_at_the_start_on_a_snapshot_or_never(diff1d, condition, rows):
    data = diff1d.solve(DECAY | {"events.half": condition, "time.until": "half"})
    close(data["time"], np.linspace(0, 2, 101)[:rows], 1e-8)
    assert "warning" not in diff1d.messages
    opens_everywhere(diff1d.result)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("method", METHODS)
def test_each_member_has_its_own_time(diff1d, method, device):
    sweep = {"sweep.rate": "linspace(0.2, 4, 39)", "time.method": method, "time.until": "half"}
    data = diff1d.solve(DECAY | sweep | device)
    times = np.log(2) / data["rate"]
    met = times < 2
    close(data["half"][met], times[met], 1e-4 if method == "explicit" else 1e-5)
    assert np.isnan(data["half"][~met]).all() and not data["status"].any()
    assert np.array_equal(np.isnan(data["mean"]), data["time"][:, None] > times)
    assert np.array_equal(np.isnan(data["u"]).all(axis=2), np.isnan(data["mean"]))
    assert f"median {np.median(np.nan_to_num(data['half'], nan=9)):.7g}" in diff1d.messages
    assert "not reached by 2 of 39" in diff1d.messages and "warning" not in diff1d.messages
    opens_everywhere(diff1d.result)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "solver", [{"time.method": "implicit"}, {"material.w.source": "u"}, {}], ids=str
)
def test_each_member_follows_its_own_protocol(diff1d, solver, device):
    data = diff1d.solve(CHARGE | solver | device | {"sweep.level": "linspace(0.2, 1, 9)"})
    close(data["full"], data["level"], 1e-7)
    close(data["empty"], data["level"] + 0.25 + (data["level"] - 0.1) / 2, 1e-7)
    close(data["total"][-1], data["level"] - 2 * (1.75 - data["level"]), 1e-6)


def test_members_that_would_blow_up_after_their_event_do_not_fail(diff1d):
    runaway = {"material.source": "rate * u^2", "initial.u": 1, "events.half": "max > 10"}
    data = diff1d.solve(DECAY | runaway | {"sweep.rate": "1, 2, 3", "time.until": "half"})
    close(data["half"], 0.9 / data["rate"], 1e-5)
    assert not data["status"].any()


@pytest.mark.parametrize("device", [CPU, GPU, STREAMED])
@pytest.mark.parametrize("steps", [{"time.method": "exponential"}, {"time.dt": 0.2}], ids=str)
def test_a_long_grid(diff1d, steps, device):
    long = {"grid.length": None, "grid.points": 100001, "grid.dx": 1, "time.end": 400}
    cap = {"run.gpu_memory": "600KB"} if "run.gpu_memory" in device else {}
    data = diff1d.solve(
        DECAY
        | long
        | steps
        | device
        | cap
        | {"parameters.rate": 0.004, "initial.u": 1, "time.until": "half", "output.snapshots": 4}
    )
    close(data["half"], np.log(2) / 0.004, 0.1 if "time.dt" in steps else 1e-6)
    close(data["u"][-1], 0.5, 1e-8)
    assert data["streamed"] == bool(cap)


@pytest.mark.parametrize("sweep", [{}, {"sweep.level": "0.3, 0.5, 0.9"}], ids=["single", "sweep"])
@pytest.mark.parametrize("solver", [{}, {"time.dt": 2e-4}, {"material.w.source": "u"}], ids=str)
def test_extending_keeps_events_and_finds_later_ones(diff1d, solver, sweep):
    problem = CHARGE | solver | sweep | {"time.until": "empty", "output.interval": 0.1}
    whole = diff1d.solve(problem)
    first = diff1d.solve(problem | {"time.end": 0.8})
    assert np.isnan(first["empty"]).any()
    diff1d.call("resume", diff1d.result, "time.end=2")
    extended = read(diff1d.result)
    known = np.isfinite(first["full"])
    assert np.array_equal(extended["full"][known], first["full"][known])
    for name in "full", "empty", "time":
        close(extended[name], whole[name], 1e-6)
    assert np.array_equal(np.isnan(extended["total"]), np.isnan(whole["total"]))
    close(np.nan_to_num(extended["total"]), np.nan_to_num(whole["total"]), 1e-6)
    if not sweep:
        assert "has ended at the event 'empty'" in diff1d.call(
            "resume", diff1d.result, "time.end=3", status=2
        )


def test_a_stopped_run_resumes_to_the_same_bits_or_finishes_without_later_events(diff1d):
    problem = CHARGE | {"time.dt": 2e-4, "time.until": "empty", "output.interval": 0.1}
    whole = diff1d.solve(problem)
    for command in "resume", "finish":
        with h5py.File(diff1d.result, "r+") as file:
            file["time"][7:] = np.nan
        diff1d.result.rename(diff1d.part)
        diff1d.call(command, diff1d.part)
        data = read(diff1d.result)
        assert data["full"] == whole["full"]
        if command == "resume":
            assert data["empty"] == whole["empty"] and data["u"].tobytes() == whole["u"].tobytes()
    assert np.isnan(data["empty"]) and data["time"].size == 7


@pytest.mark.mpi
def test_ranks_share_a_sweep_with_events(diff1d):
    problem = CHARGE | {"sweep.level": "linspace(0.2, 1, 5)", "time.until": "empty"}
    alone = diff1d.solve(problem)
    same_rows(diff1d.solve(problem, ranks=2), alone)
    assert "events cannot be found" in diff1d.call(
        "run", diff1d.write(DECAY), "-f", ranks=2, status=2
    )


def test_the_check_covers_an_event(diff1d):
    early = {"left.value": 1, "initial.u": 0, "material.source": None, "parameters.rate": None}
    data = diff1d.solve(DECAY | early | {"events.half": "total > 0.016", "grid.points": 51})
    exact = np.pi * 0.016**2 / 4
    assert abs(data["half"] / exact - 1) > 0.05 and "half is off by about" in diff1d.messages
    close(
        diff1d.solve(DECAY | early | {"events.half": "total > 0.016", "grid.points": None})["half"],
        exact,
        2e-4 * exact,
    )


def test_export_repeats_an_event_on_each_line(diff1d):
    data = diff1d.solve(DECAY | {"output.snapshots": 2, "series.lost": "1 - mean"})
    lines = diff1d.call("export", diff1d.result, "lost", "half").split()
    assert lines[0] == "time,lost,half"
    assert [float(line.split(",")[2]) for line in lines[1:]] == [data["half"]] * 3


def test_times_may_be_a_range(diff1d):
    for text, times in [
        ("linspace(0, 2, 5)", np.linspace(0, 2, 5)),
        ("logspace(0.001, 1, 4)", [0, 0.001, 0.01, 0.1, 1, 2]),
    ]:
        close(diff1d.solve(DECAY | {"output.times": text})["time"], times, 1e-15)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"events.half": "mean"}, "an event is a condition"),
        ({"events.half": "mean == 0.5"}, "an event is a condition"),
        ({"events.half": "u > 0.5"}, "its value at a probe"),
        ({"events.mean": "t > 1"}, "the name 'mean' is taken"),
        ({"events.rate": "t > 1"}, "already names"),
        ({"series.time": "t"}, "the name 'time' is taken"),
        ({"series.rate": "t"}, "already names a parameter"),
        ({"series.a": "b", "series.b": "a"}, "go in a circle"),
        ({"series.a": "mean", "initial.u": "a"}, "depends on a series"),
        ({"initial.u": "half"}, "cannot depend on half"),
        ({"time.until": "halt"}, "Did you mean 'half'"),
        ({"time.until": "mean < 0.5"}, "give the name of an event"),
        ({"output.times": "uniform(0, 1)"}, "give a list"),
        ({"output.times": "linspace(0, 3, 4)"}, "outside the run"),
    ],
)
def test_bad_input(diff1d, change, message):
    assert message in diff1d.call("run", diff1d.write(DECAY | change), status=2)
    assert not diff1d.result.exists()


@pytest.mark.parametrize("method", METHODS)
def test_single_precision(diff1d, method):
    single = DECAY | {"run.precision": "single", "time.method": method}
    close(diff1d.solve(single)["half"], np.log(2) / 2, 1e-4)
    diff1d.solve(single | {"time.end": 0.2})
    diff1d.call("resume", diff1d.result, "time.end=1")
    close(read(diff1d.result)["half"], np.log(2) / 2, 1e-4)


@pytest.mark.parametrize("method", ["implicit", "exponential"])
def test_a_change_that_is_small_beside_the_value(diff1d, method):
    creep = {"initial.u": 300, "material.source": 1e-9, "parameters.rate": None}
    data = diff1d.solve(DECAY | creep | {"events.half": "mean > 300 + 1e-9", "time.method": method})
    close(data["half"], 1, 0.02)


@pytest.mark.parametrize("method", ["implicit", "exponential"])
def test_a_start_that_is_far_from_zero(diff1d, method):
    dated = {"time.start": 1.7e9, "time.end": 1.7e9 + 2, "time.method": method}
    data = diff1d.solve(DECAY | dated | {"events.half": "abs(mean - 0.5) < 1e-5"})
    close(data["half"] - 1.7e9, np.log(2) / 2, 2e-5)
    assert "event half: t = 1700000000.3465" in diff1d.messages


def test_an_event_within_a_late_pulse(diff1d):
    late = {"material.source": "1000 * (t > 5e5) * (t < 5e5 + 1e-3)", "parameters.rate": None}
    late |= {"events.half": "mean > 1.2", "time.end": 1e6, "time.until": "half"}
    close(diff1d.solve(DECAY | late)["mean"][-1], 1.2, 1e-3)
