"""Smooth formulas that interval arithmetic overestimates: smoothed ramps, and 0 / 0."""

import re
from math import pi, sqrt

import numpy as np
import pytest
from harness import CPU, GPU, close

on_each_device = pytest.mark.parametrize("device", [CPU, GPU])

END = 1e5
TIMES = END * (np.arange(1_000_000) + 0.5) / 1_000_000


def softplus(z):
    return np.logaddexp(0, z)


def logistic(z):
    return np.exp(-softplus(-z))


# Each goes from 0 to about 1, with corners where a and b are 0. They reach 30,000, so exp() of
# either overflows.
CORNERS = {"a": "(0.5 * (t - 4e4))", "b": "(0.5 * (t - 4.1e4))"}
RAMPS = {
    "0.5 + (log(cosh(a)) - log(cosh(b))) / 1000": lambda a, b: (
        0.5 + (np.logaddexp(a, -a) - np.logaddexp(b, -b)) / 1000
    ),
    "log(1 + exp(a)) / 3e4": lambda a, _: softplus(a) / 3e4,
    "log(1 + exp(a)) / 500 - log(1 + exp(b)) / 500": lambda a, b: (softplus(a) - softplus(b)) / 500,
    "(a + sqrt(a^2 + 1)) / 6e4": lambda a, _: (a + np.hypot(a, 1)) / 6e4,
    "0.5 + (hypot(a, 1) - hypot(b, 1)) / 1000": lambda a, b: (
        0.5 + (np.hypot(a, 1) - np.hypot(b, 1)) / 1000
    ),
    "1 / (1 + exp(-a))": lambda a, _: logistic(a),
    "exp(a) / (1 + exp(a))": lambda a, _: logistic(a),
}


def written_out(ramp):
    return re.sub(r"\b[ab]\b", lambda name: CORNERS[name[0]], ramp)


def ramp_values(ramp):
    return RAMPS[ramp](0.5 * (TIMES - 4e4), 0.5 * (TIMES - 4.1e4))


def solve_in_few_steps(diff1d, settings):
    """A jump smoothed by tanh() takes about 130 steps as a boundary value."""
    rod = {"grid.length": 1, "grid.points": 201, "time.end": END, "output.snapshots": 1}
    data = diff1d.solve(rod | settings)
    assert "warning" not in diff1d.messages
    steps = re.search(r"done: (\d+) implicit steps", diff1d.messages)
    assert steps and int(steps[1]) < 250
    return data


@on_each_device
@pytest.mark.parametrize("ramp", RAMPS)
def test_a_smoothed_ramp_in_a_diffusivity(diff1d, device, ramp):
    settings = {"material.diffusivity": f"3e-4 * exp(-2000 / (300 + 100 * ({written_out(ramp)})))"}
    settings |= {"initial.u": "sin(pi * x)", "left.value": 0, "right.value": 0}
    data = solve_in_few_steps(diff1d, settings | device)
    diffusivity = 3e-4 * np.exp(-2000 / (300 + 100 * ramp_values(ramp)))
    close(data["max"][-1], np.exp(-(pi**2) * END * diffusivity.mean()), 1e-4)


@pytest.mark.parametrize("ramp", RAMPS)
def test_a_smoothed_ramp_in_a_source(diff1d, ramp):
    settings = {"material.diffusivity": 1e-5, "material.source": f"1e-5 * ({written_out(ramp)})"}
    close(solve_in_few_steps(diff1d, settings)["mean"][-1], ramp_values(ramp).mean(), 1e-4)


@pytest.mark.parametrize("ramp", RAMPS)
def test_a_smoothed_ramp_in_a_boundary_value(diff1d, ramp):
    """The mean is a sum of modes, each of which relaxes toward the boundary's value."""
    settings = {"material.diffusivity": 1e-5, "initial.u": "sin(pi * x / 2)"}
    data = solve_in_few_steps(diff1d, settings | {"left.value": written_out(ramp)})
    of_start = 2 / pi * np.exp(-1e-5 * (pi / 2) ** 2 * END)
    values = ramp_values(ramp)
    lag = 0
    for wave in pi * (np.arange(20) + 0.5):
        rate = 1e-5 * wave**2
        mode = rate * END * (values * np.exp(-rate * (END - TIMES))).mean()
        lag += 2 / wave**2 * (values[-1] - mode)
    close(data["mean"][-1], of_start + values[-1] - lag, 1e-4)


def sinc(x):
    return np.sinc(x / pi)


def limit(quotient, at_zero):
    return lambda x: np.where(x == 0, at_zero, quotient(np.where(x == 0, 1, x)))


QUOTIENTS = {
    "if(x > 0, sin(x) / x, 1)": sinc,
    "if(x > 0, (1 - exp(-x)) / x, 1)": limit(lambda x: -np.expm1(-x) / x, 1),
    "if(x == 0, 1, x / (exp(x) - 1))": limit(lambda x: x / np.expm1(x), 1),
    "if(x < 1e-8, 1, tanh(x) / x)": limit(lambda x: np.tanh(x) / x, 1),
    "if(x > 0, (1 - cos(x)) / x^2, 0.5)": lambda x: 0.5 * sinc(x / 2) ** 2,
    "if(x > 1e-9, sin((1 + t^3) * x) / x, 1 + t^3)": sinc,
    "(sinh(x + 1e-9) / (x + 1e-9))": limit(lambda x: np.sinh(x) / x, 1),
    "if(abs(x - 0.3) < 1e-9, 1, sin(x - 0.3) / (x - 0.3))": lambda x: sinc(x - 0.3),
    "(sin(x - 0.503) / (x - 0.503))": lambda x: sinc(x - 0.503),
}

# Each is wrong at one point of the grid: 0 in place of its limit, or not a number.
SPOILT_QUOTIENTS = {
    "sin(x) / (x + 1e-12)": sinc,
    "(sin(x) / x)": sinc,
    "((1 - cos(x - 0.5)) / ((x - 0.5)^2 + 1e-30))": lambda x: 0.5 * sinc((x - 0.5) / 2) ** 2,
}


def decay_rates(diff1d, factor, **settings):
    """From one explicit step of a uniform field, in which nothing diffuses yet."""
    rod = {"grid.length": 1, "grid.points": 81, "material.diffusivity": 1e-9, "initial.u": 1}
    step = {"time.method": "explicit", "time.dt": 1e-3, "time.steps": 1}
    data = diff1d.solve(rod | step | {"material.source": f"-u * {factor}"} | settings)
    assert "warning" not in diff1d.messages
    return data["x"], (1 - data["u"][-1]) / 1e-3


@pytest.mark.parametrize("geometry", ["slab", "cylinder", "sphere"])
@pytest.mark.parametrize("factor", QUOTIENTS)
def test_a_removable_singularity_is_sampled_like_any_smooth_source(diff1d, factor, geometry):
    """The mean over a cell, which a narrow source takes, would differ by 5e-7 or more."""
    x, rates = decay_rates(diff1d, factor, **{"grid.geometry": geometry})
    close(rates, QUOTIENTS[factor](x), 1e-8)


@pytest.mark.parametrize("factor", SPOILT_QUOTIENTS)
def test_a_sample_steps_aside_from_a_removable_singularity(diff1d, factor):
    x, rates = decay_rates(diff1d, factor)
    close(rates, SPOILT_QUOTIENTS[factor](x), 1e-7)


@pytest.mark.parametrize(
    ("peak", "amount"),
    [
        ("1e4 * exp(-((x - 0.003) / 1e-5)^2)", 0.1 * sqrt(pi)),
        ("1e8 * exp(-(x / 1e-9)^2)", 0.05 * sqrt(pi)),
        ("1e8 / cosh(x / 1e-9)", 0.05 * pi),
        ("1e-7 / ((x - 0.003)^2 + 1e-12)", 0.1 * pi),
    ],
)
def test_a_peak_beside_a_removable_singularity_is_found(diff1d, peak, amount):
    source = f"if(x > 0, sin(x) / x, 1) * (1 + {peak})"
    rod = {"grid.length": 1, "grid.points": 81, "material.diffusivity": 1, "time.end": 1}
    data = diff1d.solve(rod | {"material.source": source})
    close(data["mean"][-1], 0.946083 + amount, 1e-4)
