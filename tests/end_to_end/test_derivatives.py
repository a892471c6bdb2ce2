"""output.derivatives, against closed forms and against differences of separate, tight runs."""

import re

import h5py
import numpy as np
import pytest
from harness import close, read, slow

BODY = {
    "grid.length": 1,
    "grid.points": 41,
    "material.conductivity": "k",
    "probes.mid": 0.4,
    "time.method": "implicit",
    "time.end": 1,
    "output.snapshots": 7,
    "run.verify": "false",
    "run.threads": 1,
}
VALUES = {"k": 0.3, "a": 0.8, "b": 0.37}

# Each uses the parameters a and b. With one thread, all three twins are one team.
PHYSICS = {
    "linear": {"left.value": "a", "material.source": "-b * u"},
    "forced": {"left.h": "a", "left.ambient": "sin(9 * b * t)"},
    "jacobian of t": {"material.conductivity": "k * exp(-a / (1 + t))", "left.flux": "b"},
    "nonlinear": {
        "material.conductivity": "k * exp(a * u)",
        "left.value": 1,
        "right.flux": "-b * u^2",
    },
    "length and start": {"grid.length": "a + 0.013", "initial.u": "exp(-(x - b)^2 / 0.02)"},
    "breakpoint": {"left.value": "a * (t < b)"},
    "trap": {
        "material.source": "b * w - 30 * a * u * (1 - w)",
        "material.w.source": "30 * a * u * (1 - w) - b * w",
        "left.value": 1,
    },
    "two fields": {
        "material.source": "-a * u * w",
        "material.w.conductivity": "b",
        "material.w.source": "-a * u * w",
        "left.value": 1,
        "right.w.value": 1,
    },
    "enthalpy": {"material.capacity": "1 + a * u^2", "left.value": "3 * b"},
    "melting": {"material.latent_heat": "a", "material.melting": "0.1, b", "left.flux": 1},
    "storage": {"material.storage": "u + a * u^3", "left.flux": "b"},
    "velocity": {"material.velocity": "a", "left.value": "sin(t / b)", "right.outflow": "true"},
    "bath": {"state.c.rate": "-inflow_left / b", "state.c.initial": "a", "left.value": "c"},
    "equation": {"state.j.equation": "j - a + b * mean^2", "left.flux": "j"},
    "event": {"events.full": "mean > b", "left.flux": "if(t < full, a, -a / 2)"},
    "until": {"events.full": "mean > b", "left.flux": "a", "time.until": "full"},
    "stages": {
        "stages.on": "u_mid > b / 2",
        "stages.off": "stage_time > 0.31 * a",
        "left.flux": "2 * on - u",
    },
    "moving end": {"grid.length": "1 + a * t", "left.value": "b", "right.value": 0},
    "front": {
        "grid.length": None,
        "grid.points": None,
        "layer.melt.thickness": 0.2,
        "layer.melt.points": 21,
        "layer.melt.storage": "u + a",
        "layer.melt.initial": "b * (1 - x / 0.2)",
        "layer.solid.thickness": 0.8,
        "layer.solid.points": 21,
        "layer.solid.front": "0, 0",
        "left.value": "b",
    },
    "partition and resistance": {
        "grid.length": None,
        "grid.points": None,
        "layer.one.thickness": 0.3,
        "layer.one.points": 13,
        "layer.two.thickness": 0.3,
        "layer.two.points": 13,
        "layer.two.partition": "a",
        "layer.three.thickness": 0.4,
        "layer.three.points": 13,
        "layer.three.resistance": "b",
        "left.value": 1,
    },
    "measures": {
        "left.value": "sin(5 * a * t)",
        "series.depth": "crossing(u - b / 9)",
        "series.square": "integral(u^2)",
        "results.peak": "highest(u_mid)",
        "results.when": "at_highest(u_mid, t)",
        "results.level": "average(mean)",
    },
    "end": {"time.end": "a", "left.value": "b", "results.last": "mean"},
    "fixed steps": {"time.steps": 50, "left.flux": "a - b * u^4"},
    "jumps": {"time.method": "exponential", "left.h": "a", "left.ambient": "b", "grid.degree": 1},
    "steady": {
        "time.method": "steady",
        "time.end": None,
        "output.snapshots": None,
        "left.flux": "a - u^4",
        "right.value": "b",
    },
    "periodic": {
        "time.method": "periodic",
        "time.end": None,
        "time.period": "a",
        "left.flux": "cos(2 * pi * t / a) - b * u",
        "results.size": "amplitude(u_mid)",
    },
}

# How many of their derivatives twins cannot give.
SEPARATE = {"steady": 3, "periodic": 3, "partition and resistance": 1}


def with_values(settings, values):
    return settings | {f"parameters.{name}": value for name, value in values.items()}


def agrees_with_differences(diff1d, settings, values, separate=0, tolerance=5e-3):
    got = diff1d.solve(with_values(settings, values) | {"output.derivatives": ", ".join(values)})
    assert "warning" not in diff1d.messages
    assert int([0, *re.findall(r"(\d+) of \d+ derivatives", diff1d.messages)][-1]) <= separate
    tight = {} if "time.steps" in settings else {"time.tolerance": 1e-11}
    for parameter, value in values.items():
        move = 1e-4 * value if value else 1e-4
        below, above = (
            diff1d.solve(with_values(settings | tight, values | {parameter: value + side * move}))
            for side in (-1, 1)
        )
        names = [name[: -len(parameter) - 4] for name in got if name.endswith(f"_by_{parameter}")]
        assert "mean" in names
        for name in set(names) - {"min", "max", "w_min", "w_max"}:  # Those may have kinks.
            expected = np.atleast_1d((above[name] - below[name]) / (2 * move))
            own = np.atleast_1d(got[f"{name}_by_{parameter}"])
            rows = np.isfinite(expected) & (np.arange(own.size) > 0 if own.size > 1 else True)
            size = np.abs(expected[rows]).max() + 1e-3 * np.nanmax(np.abs(got[name])) + 1e-9
            error = np.abs(own - expected)[rows].max() / size
            assert error <= tolerance, f"{name}_by_{parameter} is off by {error:.2g}"


@pytest.mark.parametrize("degree", [1, 4])
@pytest.mark.parametrize("name", PHYSICS)
def test_they_agree_with_differences(diff1d, name, degree):
    settings = BODY | {"grid.degree": degree} | PHYSICS[name]
    agrees_with_differences(diff1d, settings, VALUES, SEPARATE.get(name, 0))


@pytest.mark.parametrize("seed", [*range(4), *slow(*range(4, 40))])
def test_they_agree_on_a_seeded_problem(diff1d, seed):
    random = np.random.default_rng(seed)
    values = {name: random.uniform(0.2, 0.9) for name in "kabcd"}

    def any_of(*formulas):
        return formulas[random.integers(len(formulas))]

    settings = BODY | {
        "grid.geometry": any_of("slab", "cylinder", "sphere"),
        "grid.origin": 0.1,
        "grid.degree": any_of(1, 4, 5),
        "material.conductivity": any_of("k", "k * (1 + u^2)", "k * exp(t - x)", "k / (1 + s^2)"),
        "material.capacity": any_of("a", "a + x", "a + u^2"),
        "material.source": any_of("b * sin(x)", "-b * u^2", "s - b * u", "b * (t > 0.45)"),
        "initial.u": any_of("0.1", "x * (1 - x)"),
        any_of("left.value", "left.flux"): any_of("c", "c * cos(7 * t)", "s + c * (t < 0.6)"),
        "right.flux": any_of("-d * u", "d * (1 - u^3)", "d * (t < warm) / 3"),
        "state.s.rate": any_of("mean - s", "-uptake_right", "1 - s^2"),
        "events.warm": "s^2 + t / 10 > 0.0513",
    }
    agrees_with_differences(diff1d, settings, values)


def test_a_probe_on_the_edge_of_an_element(diff1d):
    settings = BODY | {"grid.degree": 4, "grid.length": "a", "initial.u": "exp(-50 * (x - 0.3)^2)"}
    agrees_with_differences(diff1d, settings, {"k": 0.3, "a": 0.8})


def test_a_parameter_that_is_zero(diff1d):
    """The run itself has no oscillation for its steps to follow."""
    settings = BODY | {"left.flux": "1 + a * sin(40 * t)", "right.h": "b", "right.ambient": 1}
    agrees_with_differences(diff1d, settings, {"k": 0.3, "a": 0, "b": 0.1}, separate=1)


def test_a_parameter_at_the_edge_of_its_range(diff1d):
    settings = BODY | {"parameters.k": 1, "parameters.h": 0, "left.h": "h", "left.ambient": 3}
    got = diff1d.solve(settings | {"output.derivatives": "h"})
    close(got["total_by_h"], 3 * got["time"], 1e-3)


def test_a_transient_that_only_the_derivative_has(diff1d):
    settings = BODY | {"left.value": "if(t < 0.42, 1, a)", "initial.u": 1, "material.source": "b"}
    agrees_with_differences(diff1d, settings, {"k": 0.3, "a": 1, "b": 0.01}, separate=1)


UPTAKE = {
    "grid.length": 1,
    "material.diffusivity": "D",
    "left.value": 1,
    "time.end": 0.3,
    "output.derivatives": "D",
}


def uptake_by_diffusivity(diffusivity, t):
    rates = ((np.arange(200) + 0.5) * np.pi)[:, None] ** 2
    return (2 * t * np.exp(-rates * diffusivity * t)).sum(axis=0)


def test_each_member_of_a_sweep_has_its_own(diff1d):
    got = diff1d.solve(UPTAKE | {"sweep.D": "0.5, 1, 2", "output.keep": "mean"})
    assert {name for name in got if "_by_" in name} == {"mean_by_D"}
    for member, value in enumerate(got["D"]):
        close(got["mean_by_D"][:, member], uptake_by_diffusivity(value, got["time"]), 1e-4)


def test_asking_for_them_changes_nothing_else(diff1d):
    settings = with_values(BODY | PHYSICS["nonlinear"], VALUES)
    got = diff1d.solve(settings | {"output.derivatives": "a"})
    close(got["u"], diff1d.solve(settings)["u"], 1e-12)


def test_a_resumed_or_extended_run_has_them_all(diff1d):
    settings = UPTAKE | {"parameters.D": 2, "output.interval": 0.05}
    diff1d.solve(settings)
    diff1d.result.rename(diff1d.part)
    with h5py.File(diff1d.part, "r+") as file:
        file["time"][3:] = file["mean_by_D"][:] = np.nan
    diff1d.call("resume", diff1d.part)
    diff1d.call("resume", diff1d.result, "time.end=0.5")
    got = read(diff1d.result)
    close(got["mean_by_D"], uptake_by_diffusivity(2, got["time"]), 1e-4)
    assert "mean_by_D" in diff1d.call("export", diff1d.result).splitlines()[0]


@pytest.mark.parametrize(
    "change, words",
    [
        ({"output.derivatives": "E"}, "'E' is no parameter"),
        ({"output.derivatives": "D, D"}, "twice"),
        ({"parameters.D": "1 + x"}, "no plain number"),
        ({"time.dt": "D / 1000"}, "which output.derivatives or"),
        ({"series.mean_by_D": "mean"}, "name is taken"),
    ],
)
def test_bad_input_is_refused_with_its_line(diff1d, change, words):
    message = diff1d.call("run", diff1d.write(UPTAKE | {"parameters.D": 2} | change), status=2)
    assert words in message and "case.ini:" in message
