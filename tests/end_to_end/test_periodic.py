"""Periodic states: against closed forms, against long runs, and where there is none."""

import h5py
import numpy as np
import pytest
from harness import CPU, GPU, close, read, same_rows, slow

WAVE = "cos(2 * pi * t)"
SQUARE = "(mod(t, 1) < 0.3)"
BODY = {"grid.length": 1, "grid.points": 41, "material.conductivity": 0.2, "probes.mid": 0.5}
PERIODIC = {"time.method": "periodic", "time.period": 1, "output.snapshots": 7}
RESPONSE = {"results.size": "amplitude(u_mid)", "results.lag": "delay(u_mid)"}

# Each settles within a few dozen periods, so a long run can check it.
PHYSICS = {
    "held": {"left.value": f"3 + {WAVE}", "right.value": "sin(2 * pi * t + 1)"},
    "closed": {"left.flux": "sin(2 * pi * t)", "initial.u": "5 + x"},
    "through flow": {"left.flux": f"1.3 + {WAVE}", "right.flux": -1.3, "initial.u": 2},
    "square wave": {"left.value": SQUARE},
    "two harmonics": {"left.h": 3, "left.ambient": f"{WAVE} + sin(4 * pi * t)"},
    "travelling source": {"material.source": "cos(3 * x - 2 * pi * t) - u"},
    "conductivity of t": {"material.conductivity": f"0.01 + {SQUARE}", "left.value": WAVE},
    "conductivity of u": {"material.conductivity": "0.2 * exp(u)", "left.value": WAVE},
    "switched end": {"left.value": 1, "left.held": SQUARE, "right.h": 0.5, "right.ambient": 0},
    "radiation": {"left.flux": f"2 * {SQUARE} - u^4", "initial.u": 0.2},
    "velocity": {"material.velocity": 1, "left.value": WAVE, "right.outflow": "true"},
    "ring": {"grid.periodic": "true", "material.source": f"sin(2 * pi * x) * {WAVE}"},
    "melting": {"material.latent_heat": 2, "material.melting": "0, 0.2", "left.value": WAVE},
    "closed enthalpy": {"material.capacity": "1 + u^2", "left.flux": WAVE, "initial.u": "2 * x"},
    "storage": {"material.storage": "u + u^3", "left.value": f"0.5 + {WAVE}"},
    "trap": {
        "material.source": "w - 3 * u * (1 - w)",
        "material.w.source": "3 * u * (1 - w) - w",
        "left.value": f"1 + {WAVE}",
    },
    "linear trap": {
        "material.source": "w - 3 * u",
        "material.w.source": "3 * u - w",
        "left.flux": WAVE,
        "initial.u": 1,
    },
    "bath": {"state.c.rate": f"{WAVE} - inflow_left", "state.c.initial": 1, "left.value": "c"},
    "equation": {
        "state.j.equation": f"j - {WAVE} + u_mid",
        "left.flux": "j",
        "right.h": 1,
        "right.ambient": 2,
    },
    "moving end": {"grid.length": f"1 + 0.2 * {WAVE}", "left.value": 0, "right.value": 1},
    "seeded growth": {
        "material.source": f"u * (1 + 0.5 * {WAVE} - u)",
        "initial.u": "1e-5 * (1 + x)",
    },
    "bistable": {"material.source": f"u - u^3 + 0.1 * {WAVE}", "initial.u": -0.2},
}


def settles_as_a_long_run_does(diff1d, settings, periods=80):
    got = diff1d.solve(settings | PERIODIC | {"run.verify": "false", "time.tolerance": 1e-8})
    times = ", ".join(str(periods + i / 7) for i in range(1, 7))
    long = {"time.end": periods + 1, "output.times": times, "run.verify": "false"}
    expected = diff1d.solve(settings | long | {"time.tolerance": 1e-8, "run.device": "cpu"})
    for name in {"u", "w", "c", "j", "total", "inflow_left", "flux_mid"} & got.keys():
        close(got[name][1:-1], expected[name][1:-1], 2e-5 * max(1, np.ptp(expected[name][1:])))
    for name in "uptake_left", "uptake_right":
        close(np.diff(got[name][1:]), np.diff(expected[name][1:]), 2e-5)


@pytest.mark.parametrize("degree", [1, 4])
@pytest.mark.parametrize("name", PHYSICS)
def test_it_is_what_a_long_run_settles_to(diff1d, name, degree):
    points = 40 if "grid.periodic" in PHYSICS[name] else 41
    grid = {"grid.degree": degree, "grid.points": points}
    settles_as_a_long_run_does(diff1d, BODY | grid | PHYSICS[name])


@pytest.mark.parametrize("device", [GPU, pytest.param({"run.device": "reference"}, id="reference")])
@pytest.mark.parametrize("name", ["held", "radiation"])
def test_on_another_device(diff1d, device, name):
    settles_as_a_long_run_does(diff1d, BODY | PHYSICS[name] | device)


def test_a_huge_h_has_the_inflow_of_a_held_end(diff1d):
    stiff = diff1d.solve(BODY | PERIODIC | {"left.h": 1e9, "left.ambient": WAVE})
    held = diff1d.solve(BODY | PERIODIC | {"left.value": WAVE})
    close(stiff["inflow_left"], held["inflow_left"], 1e-5)


def test_fixed_steps_give_the_cycle_of_those_steps(diff1d):
    settings = BODY | PHYSICS["conductivity of u"] | {"time.method": "implicit"}
    got = diff1d.solve(settings | PERIODIC | {"time.steps": 70})
    expected = diff1d.solve(settings | {"time.end": 60, "time.dt": 1 / 70, "output.snapshots": 1})
    close(got["u"][0], expected["u"][-1], 1e-5)


@pytest.mark.parametrize("frequency", [1e-3, 1, 1e3, 1e6])
def test_a_slab_has_its_frequency_response(diff1d, frequency):
    k = np.sqrt(1j * frequency)
    inflow = k * np.tanh(k)
    got = diff1d.solve(
        {
            "grid.length": 1,
            "material.diffusivity": 1,
            "left.value": f"20 + cos({frequency} * t)",
            "time.method": "periodic",
            "time.start": 3,
            "time.period": f"2 * pi / {frequency}",
            "results.size": "amplitude(inflow_left)",
            "results.lag": "delay(inflow_left)",
            "results.level": "average(mean)",
        }
    )
    close(got["size"] / abs(inflow), 1, 1e-4)
    close(got["lag"] * frequency, 2 * np.pi - np.angle(inflow), 1e-4)
    close(got["level"], 20, 1e-6)
    assert "warning" not in diff1d.messages and diff1d.steps() < 40


@pytest.mark.parametrize("periods", [1e2, 1e4, *slow(1e6)])
def test_a_slow_body_needs_no_spin_up(diff1d, periods):
    """Far from the end, Kirchhoff's potential is the mean of the end's: exp(u) is I0(1)."""
    got = diff1d.solve(
        {
            "grid.length": 1,
            "material.diffusivity": f"exp(u) / {periods}",
            "left.value": WAVE,
            "initial.u": -3,
        }
        | PERIODIC
    )
    close(got["u"][:, -1], np.log(np.i0(1)), 3e-4)
    assert diff1d.steps() < 3000 and "warning" not in diff1d.messages


def test_a_slow_state_needs_no_spin_up(diff1d):
    slow_state = {"state.c.rate": f"1e-7 * (7 * {SQUARE} - c)", "left.value": WAVE}
    close(diff1d.solve(BODY | PERIODIC | slow_state)["c"], 2.1, 1e-4)


def test_a_rare_opening_sets_the_level(diff1d):
    rare = {"left.h": "0.01 * (mod(t - 0.4, 1) < 0.002)", "left.ambient": 5, "right.flux": WAVE}
    got = diff1d.solve(BODY | PERIODIC | rare | {"probes.end": 0, "output.snapshots": 1000})
    close(got["u_end"][401], 5, 2e-3)


NONE = {
    "net inflow": ({"left.flux": f"0.01 + {WAVE}"}, "no periodic state from this start. u drifts"),
    "meter": ({"left.value": WAVE, "state.c.rate": "u_mid^2"}, "c drifts"),
    "growth": ({"left.value": WAVE, "material.source": "2 * u"}, "no periodic state"),
    "slow growth": ({"left.flux": WAVE, "material.source": "1e-4 * u"}, "no periodic state"),
    "runaway": ({"left.value": WAVE, "material.source": "3 * exp(u)"}, "On the way to one"),
    "own period": (
        {
            "left.value": "a",
            "state.a.rate": f"4.4 * b + 0.01 * {WAVE}",
            "state.b.rate": "4.4 * ((1 - a^2) * b - a)",
        },
        "no periodic state",
    ),
    "linear oscillation": (
        {"left.value": "a", "state.a.rate": f"4 * b + {WAVE}", "state.b.rate": "0.5 * b - 4 * a"},
        "no periodic state",
    ),
}


@pytest.mark.parametrize("name", NONE)
def test_where_there_is_none_it_says_why(diff1d, name):
    physics, reason = NONE[name]
    assert reason in diff1d.call("run", diff1d.write(BODY | PERIODIC | physics), status=1)


def test_a_sweep_marks_the_members_that_have_none(diff1d):
    settings = BODY | PERIODIC | RESPONSE | {"sweep.net": "0, 1, 0", "left.flux": f"net + {WAVE}"}
    assert "drifts" in diff1d.call("run", diff1d.write(settings), status=1)
    got = read(diff1d.result)
    assert list(got["status"]) == [0, 8, 0] and list(np.isnan(got["size"])) == [False, True, False]


@pytest.mark.parametrize("forcing", ["cos(2 * pi * t / P)", "mod(t, P) / P"])
def test_a_member_with_its_own_period_equals_a_single_run(diff1d, forcing):
    settings = BODY | PERIODIC | RESPONSE | {"left.value": forcing, "time.period": "P"}
    swept = diff1d.solve(settings | {"sweep.P": "1, 0.1, 30"})
    single = diff1d.solve(settings | {"parameters.P": 30})
    close(swept["member_time"][:, 2], single["time"], 1e-12)
    close(swept["u"][:, 2], single["u"], 1e-9)
    close(swept["lag"][2], single["lag"], 1e-8)


@pytest.mark.parametrize("name", ["held", "radiation"])
def test_it_resumes_but_cannot_be_extended(diff1d, name):
    expected = diff1d.solve(BODY | PERIODIC | RESPONSE | PHYSICS[name])
    assert "one period" in diff1d.call("resume", diff1d.result, "time.end=3", status=2)
    diff1d.result.rename(diff1d.part)
    with h5py.File(diff1d.part, "r+") as file:
        file["time"][3:] = np.nan
    diff1d.call("resume", diff1d.part)
    got = read(diff1d.result)
    same_rows(got, {key: expected[key] for key in ("u", "uptake_left")})
    assert got["size"] == expected["size"]


@pytest.mark.parametrize("device", [CPU])
def test_an_event_lies_within_the_period(diff1d, device):
    event = {"events.cold": "u_end < -0.5", "probes.end": 0, "left.value": WAVE}
    close(diff1d.solve(BODY | PERIODIC | event | device)["cold"], 1 / 3, 1e-5)


@pytest.mark.parametrize(
    "change, words",
    [
        ({"left.value": "cos(7 * t)"}, "left.value = cos(7 * t): this does not have the period 1"),
        ({"left.value": "t < 0.01"}, "does not have the period"),
        ({"left.value": "t > 3"}, "does not have the period"),
        ({"material.source": "u * sin(x - t)"}, "material.source"),
        ({"state.c.rate": "exp(-t) - c"}, "state.c.rate"),
        ({"events.e": "mean > 1", "left.value": "t > e"}, "uses an event"),
        ({"stages.a": "stage_time > 1"}, "mod(t, period)"),
        ({"time.period": None}, "Add time.period"),
        ({"time.period": -1}, "above 0"),
        ({"time.end": 3}, "lasts one period"),
        ({"time.method": None}, "goes with 'method = periodic'"),
        ({"time.method": None, "time.period": None, "time.end": 1} | RESPONSE, "a periodic run"),
    ],
)
def test_bad_input_is_refused_with_its_line(diff1d, change, words):
    message = diff1d.call("run", diff1d.write(BODY | PERIODIC | change), status=2)
    assert words in message and "case.ini:" in message


def test_a_period_of_five_digits_passes(diff1d):
    settings = BODY | PERIODIC | RESPONSE
    rounded = diff1d.solve(settings | {"left.value": "cos(6.2832 * t)"})
    close(rounded["size"], diff1d.solve(settings | {"left.value": WAVE})["size"], 1e-5)


def test_a_steady_state_warns_of_a_frozen_formula(diff1d):
    settings = BODY | {"left.value": f"-4 + 16.5 * {WAVE}", "time.method": "steady"}
    diff1d.solve(settings)
    assert "left.value depends on t" in diff1d.messages and "method = periodic" in diff1d.messages
    got = diff1d.solve(settings, "time.method=periodic", "time.period=1", "results.m=average(mean)")
    close(got["m"], -4, 1e-6)
