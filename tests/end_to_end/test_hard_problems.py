"""Coefficients that a few samples would misjudge: jumps, dips, pulses, windows and poles."""

import re
from math import erf, exp, log, pi, sqrt

import numpy as np
import pytest
from harness import CPU, GPU, close, read, same_rows, slow

REFERENCE = pytest.param(
    {"run.device": "reference"}, id="reference", marks=[pytest.mark.slow, pytest.mark.unsanitized]
)
on_each_device = pytest.mark.parametrize("device", [CPU, REFERENCE, GPU])


def rod(points, device=None, **keys):
    """A sweep of two equal members, by implicit steps."""
    settings = {"grid.length": "L", "grid.points": points, "material.diffusivity": 1}
    settings |= {"time.method": "implicit", "sweep.L": "1, 1"} | (device or {})
    return settings | {name.replace("_", ".", 1): value for name, value in keys.items()}


def integral(function, low, high):
    count = 2_000_000
    return (high - low) * function(low + (high - low) * (np.arange(count) + 0.5) / count).mean()


def is_conserved(data):
    gained = data["uptake_left"] + data["uptake_right"]
    close(
        data["total"] - data["total"][0],
        gained - gained[0],
        1e-12 * np.abs(data["uptake_left"]).max(),
    )


DIP = "10^(-1.5 * exp(-((u - 0.6) / 0.08)^2))"
DIP_AREA = integral(lambda u: 10 ** (-1.5 * np.exp(-(((u - 0.6) / 0.08) ** 2))), 0.1, 0.9)
STEADY_FLUXES = {
    "dip": (DIP, DIP_AREA),
    "dip and x": (f"{DIP} * if(x < 0.5, 1, 3)", 1.5 * DIP_AREA),
    "dip and t": (f"{DIP} * (2 - exp(-t))", 2 * DIP_AREA),
    "spike": ("1 + 100 * exp(-((u - 0.43) / 0.001)^2)", 0.8 + 0.1 * sqrt(pi)),
    "jump": ("if(u > 0.37, 1, 0.02)", 0.53 + 0.27 * 0.02),
    "gap": ("abs(u - 0.5) > 0.1", 0.6),
    "steep at an end": ("1 / (u - 0.099999)", log(800001)),
    "root at an end": ("sqrt(max(0, u - 0.1))", 0.8**1.5 / 1.5),
    "kink at an end": ("max(0, u - 0.1)", 0.32),
    "jumps at the ends": ("if(u > 0.1 && u < 0.9, 1, 100)", 0.8),
    "small but sharp": ("1 + 1e-5 * exp(-abs(u - 0.1 - 1e-13) / 1e-12)", 0.8),
    "steep": ("exp(12 * (u - 0.9))", (1 - exp(-9.6)) / 12),
}


@on_each_device
@pytest.mark.parametrize("name", STEADY_FLUXES)
def test_a_steady_flux_is_the_integral_of_the_diffusivity(diff1d, device, name):
    formula, flux = STEADY_FLUXES[name]
    ends = {"left_value": 0.9, "right_value": 0.1, "initial_u": 0.1}
    data = diff1d.solve(rod(21, device, material_diffusivity=formula, time_end=400, **ends))
    close(data["inflow_left"][-1], flux, 2e-4 * flux)
    close(data["inflow_right"][-1], -flux, 2e-4 * flux)
    is_conserved(data)


@on_each_device
@pytest.mark.parametrize("dt", [None, 1e-4])
def test_a_melting_front_advances(diff1d, device, dt):
    """Neumann's solution in enthalpy form, at a Stefan number of 1 / 2."""
    melt = {"material_diffusivity": "if(u > 2, 1, 0)", "left_value": 3}
    data = diff1d.solve(rod(201, device, time_end=0.1, time_dt=dt, **melt))
    close(data["uptake_left"][-1], 2 * sqrt(0.1 / pi) / erf(0.4647859), 0.006)
    is_conserved(data)


@pytest.mark.slow
@pytest.mark.parametrize("device", [CPU, GPU])
def test_a_front_breaks_through_a_deep_trap(diff1d, device):
    free = "0.5 * (1 + (u - 1 + 1e-5) / sqrt((u - 1 - 1e-5)^2 + 4e-5 * u))"
    ends = {"left_value": "0.01 + 0.01 / 0.01001", "right_value": 0}
    data = diff1d.solve(rod(101, device, material_diffusivity=free, time_end=100, **ends))
    close(data["inflow_right"][-1], -0.01, 5e-5)
    close(data["inflow_right"][40], 0, 1e-4)


@pytest.mark.parametrize(
    "formula, points, warns",
    [
        ("if(u > 0.6, 1, 0)", 201, True),
        ("if(u < 0.4, 1, 0)", 201, True),
        (DIP, 21, True),
        ("1 + 100 * exp(-((u - 0.43) / 0.001)^2)", 21, True),
        ("exp(2 * u - 2)", 21, False),
        ("u^2", 101, False),
        ("if(u > 0.6, 1, 0.8)", 101, False),
    ],
)
def test_explicit_steps_warn_where_the_midpoint_misleads(diff1d, formula, points, warns):
    ends = {"left_value": 0.9, "right_value": 0.1, "initial_u": 0.1}
    steps = {"time_method": "explicit", "time_dt": 1e-6, "time_steps": 10}
    diff1d.solve(rod(points, material_diffusivity=formula, **ends, **steps))
    assert ("Use time.method = implicit" in diff1d.messages) == warns


NARROW_SOURCES = {
    "near a wall": ("exp(-0.5 * ((x - 3e-5) / 1e-5)^2) / (1e-5 * sqrt(2 * pi))", 0.998650),
    "between points": ("1e6 * (abs(x - 0.3141) < 5e-7)", 1),
    "on a point": ("exp(-abs(x - 0.5) / 1e-6) / 2e-6", 1),
    "on a slope": ("x + 1e2 / cosh((x - 0.7777) / 1e-5)^2", 0.502),
}


@pytest.mark.parametrize("method", ["explicit", "exponential", "implicit"])
@pytest.mark.parametrize("name", NARROW_SOURCES)
def test_a_narrow_source_injects_its_amount(diff1d, name, method):
    formula, amount = NARROW_SOURCES[name]
    data = diff1d.solve(rod(51, material_source=formula, time_end=1, time_method=method))
    close(data["total"][-1], amount, 1e-5)


@pytest.mark.parametrize("source", ["if(x == 0.5, 8, 0)", "16 * t * (x == 0.5)"])
def test_an_equality_still_picks_a_point_with_its_volume(diff1d, source):
    close(diff1d.solve(rod(9, material_source=source, time_end=1))["total"][-1], 1, 1e-12)


@on_each_device
@pytest.mark.parametrize("method", [*slow("explicit"), "implicit"])
@pytest.mark.unsanitized
def test_a_narrow_source_may_depend_on_u_and_t(diff1d, device, method):
    shell = "exp(-((x - 0.52) / 1e-4)^2) / (1e-4 * sqrt(pi) * 4 * pi * 0.52^2)"
    source = f"{shell} * 2 * t * (1 + 1e-9 * u)"
    settings = rod(21, device, grid_geometry="sphere", material_source=source, time_end=1)
    close(diff1d.solve(settings | {"time.method": method})["total"][-1], 1, 1e-3)


@on_each_device
@pytest.mark.parametrize(
    "source, amount",
    [
        ("exp(-((x - 0.5031) / 1e-4)^2 - ((t - 0.6137) / 1e-5)^2) / (pi * 1e-9)", 1),
        ("x + 1000 * (abs(x - 0.1 - 0.8 * t) < 5e-4)", 1.5),
    ],
    ids=["brief", "moving"],
)
def test_a_narrow_source_may_be_brief_or_move(diff1d, device, source, amount):
    close(
        diff1d.solve(rod(21, device, material_source=source, time_end=1))["total"][-1], amount, 1e-4
    )


PULSES = {
    "sawtooth": ("mod(t, 10) / 0.001^2 * exp(-mod(t, 10) / 0.001)", 10),
    "gaussian": ("exp(-((t - 61.37) / 1e-4)^2) / (1e-4 * sqrt(pi))", 1),
    "lorentzian": ("1e-5 / pi / ((t - 61.37)^2 + 1e-10)", 1),
    "two steps": ("500 * (tanh((t - 61.37) / 1e-5) - tanh((t - 61.371) / 1e-5))", 1),
    "power of a sine": ("sin(pi * t / 33.3)^200000", 3 * 33.3 / sqrt(pi * 100000)),
    "on a ramp": ("t / 5000 + 1e3 / cosh((t - 61.37) / 1e-4)", 1 + pi / 10),
}


@on_each_device
@pytest.mark.parametrize("name", PULSES)
def test_no_pulse_is_missed(diff1d, device, name):
    formula, amount = PULSES[name]
    key = "material_source" if name in ("gaussian", "on a ramp") else "left_flux"
    data = diff1d.solve(rod(21, device, time_end=100, output_snapshots=3, **{key: formula}))
    close(data["total"][-1], amount, 2e-4 * amount)


@on_each_device
@pytest.mark.parametrize(
    "window, lag",
    [
        ("q(u)", 19.6 + 0.2 * log(100) / 0.99),
        ("1 / (1 + 100 * exp(-((u - 50.3) / 0.1)^2))", 10 * sqrt(pi)),
        ("if(abs(u - 50.3) < 1e-3, 1e-4, 1)", 19.998),
        ("abs(u - 50.3) > 1e-5", 49.7),
    ],
)
def test_no_window_in_u_is_missed(diff1d, device, window, lag):
    """du/dt = q(u) lags by the integral of 1 / q - 1."""
    (diff1d.folder / "q.csv").write_text("0,1\n50.1,1\n50.2,0.01\n50.4,0.01\n50.5,1\n200,1\n")
    settings = rod(11, device, material_source=window, time_end=100) | {"table.q.file": "q.csv"}
    close(diff1d.solve(settings)["mean"][-1], 100 - lag, 0.02)


@on_each_device
@pytest.mark.parametrize("points", [51, 301])
def test_no_step_crosses_a_pole(diff1d, device, points):
    sink = {"material_source": "-10 * u / (1e-7 + u)", "material_diffusivity": 0.01}
    body = {"grid_geometry": "sphere", "initial_u": 1, "right_value": 1}
    data = diff1d.solve(rod(points, device, time_end=1, **sink, **body))
    close(data["min"][-1], 0, 1e-6)
    close(data["mean"][-1], 0.045, 0.005)


@pytest.mark.parametrize("device", [CPU, GPU])
def test_zero_over_zero_is_passed_at_any_time(diff1d, device):
    """A stage falls on that very time in about one run of ten."""
    sinc = {"material.source": "sin(t - c) / (t - c)", "sweep.c": "linspace(0.1, 0.9, 161)"}
    sinc |= {"grid.length": 1, "grid.points": 5, "material.diffusivity": 1, "time.end": 1}
    data = diff1d.solve(device | sinc | {"time.method": "implicit"})
    t = (np.arange(1000) + 0.5) / 1000
    close(data["mean"][-1], np.sinc((t - data["c"][:, None]) / np.pi).mean(axis=1), 1e-5)


@on_each_device
@pytest.mark.parametrize(
    "key, formula, amount",
    [
        ("left_flux", "0.5 / sqrt(t)", 1),
        ("left_flux", "if(t > 0.36, 0.5 / sqrt(t - 0.36), 0)", 0.8),
        ("material_source", "0.1 * t^-0.9", 1),
        ("material_source", "-log(t)", 1),
        ("material_source", "sin(t - 0.37) / (t - 0.37)", 0.9834795),
    ],
)
def test_an_integrable_singularity_is_solved(diff1d, device, key, formula, amount):
    data = diff1d.solve(rod(21, device, time_end=1, **{key: formula}))
    close(data["total"][-1], amount, 1e-4)


@on_each_device
def test_a_diffusivity_may_be_infinite_at_the_start(diff1d, device):
    ageing = {"material_diffusivity": "0.007 * t^-0.3", "left_value": 1, "probes_p": 0.1}
    close(diff1d.solve(rod(401, device, time_end=1, **ageing))["u_p"][-1], 1 - erf(0.5), 1e-4)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "keys, words",
    [
        ({"material_source": "1 / t"}, ["material.source", "t = 0"]),
        ({"left_flux": "1 / (t - 0.5)"}, ["left.flux", "t = 0.5"]),
        ({"material_source": "-1 / u", "initial_u": 1}, ["material.source", "t = 0.49", "x = "]),
        ({"material_source": "-20 * (u > 0) + 10", "initial_u": 1}, ["material.source", "x = "]),
        ({"left_flux": "if(u < 0.1, 50, -50)"}, ["left.flux", "jumps with u"]),
        pytest.param(
            {"left_flux": "sin(1e9 * t)"},
            ["left.flux", "too fast"],
            marks=[pytest.mark.slow, pytest.mark.unsanitized],
        ),
    ],
    ids=["1 / t", "pole in t", "pole in u", "switched sink", "thermostat", "hum"],
)
def test_a_run_that_cannot_go_on_names_the_key(diff1d, device, keys, words):
    message = diff1d.call("run", diff1d.write(rod(21, device, time_end=1, **keys)), status=1)
    for word in words:
        assert word in message


@pytest.mark.parametrize("key", ["left_flux", "material_source"])
@pytest.mark.parametrize("flash", ["exp(-t / 1e-9) / 1e-9", "(t < 1e-9) / 1e-9"])
def test_a_flash_at_the_start_does_not_loosen_the_tolerance(diff1d, key, flash):
    data = diff1d.solve(rod(21, time_end=1, **{key: flash}))
    close(data["total"][1:], 1, 2e-5)
    modes = np.exp(-((40 * np.sin(np.pi * np.arange(1, 20) / 40)) ** 2) * data["time"][-1])
    close(data["u"][-1, :, 0], 1 + 2 * modes.sum() * (key == "left_flux"), 2e-5)


def test_a_field_that_is_still_flat_extends_to_the_bit(diff1d):
    settings = rod(21, left_flux="t > 1.3", output_interval=0.125)
    unbroken = diff1d.solve(settings | {"time.end": 2})
    diff1d.solve(settings | {"time.end": 1})
    diff1d.call("resume", diff1d.result, "time.end=2")
    same_rows(read(diff1d.result), unbroken)


def steps_of(diff1d, settings):
    diff1d.solve(settings | {"sweep.L": None, "grid.length": 1})
    return int(re.search(r"([\d,]+) implicit steps", diff1d.messages)[1].replace(",", ""))


def test_a_flat_start_takes_no_more_steps(diff1d):
    def warming(start):
        air = {"left_h": 1, "left_ambient": f"{start} + 100 * (1 - exp(-t / 600))"}
        return rod(101, initial_u=start, time_end=3600, time_tolerance=1e-9, **air)

    assert steps_of(diff1d, warming(0)) < 1.5 * steps_of(diff1d, warming(20))


def test_a_table_that_travels_takes_no_more_steps(diff1d):
    times = np.linspace(-1, 11, 241)
    np.savetxt(diff1d.folder / "f.csv", np.c_[times, np.sin(times)], delimiter=",")
    table = {"table.f.file": "f.csv"}
    still = steps_of(diff1d, rod(101, material_source="f(t)", time_end=10) | table)
    moving = steps_of(diff1d, rod(101, material_source="f(t - 0.37 * x)", time_end=10) | table)
    assert moving < 1.5 * still


@on_each_device
def test_a_fixed_step_does_not_settle_beyond_a_pole(diff1d, device):
    """Michaelis and Menten's consumption, whose formula would go on consuming below u = -0.01."""
    settings = rod(51, device, material_source="-30 * u / (0.01 + u)", initial_u=1, right_value=1)
    data = diff1d.solve(settings | {"time.end": 10, "time.dt": 0.1})
    close(data["inflow_right"][-1], sqrt(60 * (1 - 0.01 * log(101))), 0.01)


@on_each_device
@pytest.mark.parametrize("dt", [None, 0.01])
def test_a_division_that_if_guards_is_no_pole(diff1d, device, dt):
    settings = rod(21, device, initial_u=-0.5, left_value=1, time_end=1, time_dt=dt)
    data = diff1d.solve(settings | {"material.source": "if(u > 0, exp(-1 / u), 0)"})
    expected = diff1d.solve(settings | {"material.source": "exp(-1 / max(u, 1e-9))"})
    close(data["u"], expected["u"], 1e-5)
