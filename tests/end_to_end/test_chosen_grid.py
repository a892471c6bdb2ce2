"""Grids that diff1d chooses or that a config lists, and a start that is averaged."""

from math import erfc

import numpy as np
import pytest
from harness import CPU, GPU, ROOT, close, meets_expectations, orders, read, same_rows

HARD = ROOT / "tests/data/hard"
ROD = {"grid.length": 1, "material.diffusivity": 1e-4, "left.value": 1, "time.end": 1}
LAYERS = {"layer.a.thickness": 0.3, "layer.b.thickness": 2, "layer.a.diffusivity": 1e-3}
LAYERS |= {"layer.b.diffusivity": 1e-5, "layer.a.initial": 1, "time.end": 1}


def skin_error(data, diffusivity=1e-4, member=()):
    time = data["time"][1:, None]
    exact = np.vectorize(erfc)(data["x"] / (2 * np.sqrt(diffusivity * time)))
    flux = np.sqrt(diffusivity / (np.pi * time[:, 0]))
    return max(
        np.abs(data["u"][(slice(1, None), *member)] - exact).max(),
        np.abs(data["inflow_left"][(slice(1, None), *member)] - flux).max() / np.ptp(flux),
    )


@pytest.mark.parametrize(
    "name", ["thin_skin_chosen_grid", "narrow_start_chosen_grid", "listed_positions"]
)
def test_a_hard_case(diff1d, name):
    meets_expectations(diff1d, HARD / f"{name}.ini")


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("tolerance", [1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("degree", [None, 1])
def test_the_tolerance_is_met(diff1d, device, tolerance, degree):
    data = diff1d.solve(ROD | device | {"grid.tolerance": tolerance, "grid.degree": degree})
    assert skin_error(data) < tolerance and "warning" not in diff1d.messages
    assert skin_error(data) / 2 < data["estimated_error"] < tolerance
    # Elements are often far better than was asked, at no cost. More points would cost.
    assert degree is None or skin_error(data) > tolerance / 20


def test_a_moving_front_is_followed(diff1d):
    settings = {"grid.length": 500, "material.diffusivity": 1, "material.source": "u * (1 - u)"}
    settings |= {"initial.u": "(1 + exp((x - 40) / sqrt(6)))^-2", "time.end": 20}
    data = diff1d.solve(settings | {"output.snapshots": 1})
    close(data["u"][-1], (1 + np.exp((data["x"] - 40) / np.sqrt(6) - 100 / 6)) ** -2, 1e-4)
    assert np.mean(data["x"] < 120) > 0.7


def test_each_field_gets_its_skin(diff1d):
    data = diff1d.solve(ROD | {"material.v.diffusivity": 1e-8, "right.v.value": 1})
    assert skin_error(data) < 1e-4
    close(data["v_uptake_right"][1:] / (2 * np.sqrt(1e-8 * data["time"][1:] / np.pi)), 1, 1e-3)


def test_a_joint_between_layers(diff1d):
    data = diff1d.solve(LAYERS | {"probes.joint": 0.3})
    close(data["u_joint"][1:], 10 / 11, 1e-4)  # The effusivities are as 10 to 1.
    mixed = diff1d.solve(LAYERS | {"layer.a.points": 301})
    close(mixed["x"][:301], np.linspace(0, 0.3, 301), 1e-15)


@pytest.mark.parametrize(
    "settings",
    [
        ROD,
        LAYERS,
        ROD | {"left.value": None, "grid.periodic": "true", "initial.u": "x < 0.3"},
        ROD | {"material.diffusivity": "1e-3 * (1 + u)", "grid.grading": 5},
        ROD | {"time.dt": 1e-3},
    ],
    ids=["rod", "layers", "ring", "nonlinear", "fixed step"],
)
def test_the_resolved_config_repeats_the_run(diff1d, settings):
    chosen = diff1d.solve(settings)
    assert "positions = 0, " in chosen["config"] and chosen["config"] in diff1d.call(
        "check", "case.ini"
    )
    same_rows(diff1d.solve(settings, "run.threads=1"), chosen)
    repeated = diff1d.solve(chosen["config"])
    same_rows(repeated, chosen)
    assert np.array_equal(repeated["x"], chosen["x"])
    diff1d.call("resume", diff1d.result, "time.end=2")
    assert np.array_equal(read(diff1d.result)["u"][: len(chosen["u"])], chosen["u"])


def test_a_sweep_has_one_grid(diff1d):
    data = diff1d.solve(ROD | {"material.diffusivity": "d", "sweep.d": "1e-3, 1e-7, 1e-5"})
    assert data["x"].ndim == 1 and "warning" not in diff1d.messages
    for member, diffusivity in enumerate([1e-3, 1e-7, 1e-5]):
        assert skin_error(data, diffusivity, [member]) < 1e-4


@pytest.mark.unsanitized
def test_it_says_what_it_reached_and_why(diff1d):
    diff1d.solve(ROD | {"grid.tolerance": 1e-10, "grid.degree": 1, "output.snapshots": 2})
    assert "not grid.tolerance = 1e-10. A finer one would have more than 100000" in diff1d.messages
    blows_up = ROD | {"material.source": "u^2", "initial.u": 10}
    assert "A trial failed" in diff1d.call("run", diff1d.write(blows_up), "-f", status=1)


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"grid.tolerance": 0}, "from 1e-10 to 0.1"),
        ({"grid.positions": "0, 0.6, 0.5, 1"}, "rise from 0 to 1"),
        ({"grid.positions": "0, 0.5"}, "rise from 0 to 1"),
        ({"grid.positions": "0, 0.5, 1", "grid.grading": 2}, "Remove one of them"),
        ({"material.diffusivity": "x - 0.5"}, "not negative"),
        ({"time.dt": 0.1, "time.method": "explicit"}, "unstable"),
    ],
)
def test_refusals(diff1d, change, cause):
    message = diff1d.call("run", diff1d.write(ROD | change), status=2)
    assert cause in message and "warning" not in message


def test_an_averaged_step_converges_at_second_order(diff1d):
    settings = {"grid.length": 1, "material.diffusivity": 1, "initial.u": "x < 1 / 3"}
    settings |= {"initial.average": "true", "time.end": 0.05, "output.snapshots": 1}
    k = np.pi * np.arange(1, 40)
    exact = 1 / 3 + np.sum(2 * np.sin(k / 3) / k * np.exp(-0.05 * k**2))
    errors = [
        abs(diff1d.solve(settings, f"grid.points={n + 1}")["u"][-1, 0] - exact)
        for n in (20, 80, 320)
    ]
    close(orders(errors) / 2, 2, 0.1)


@pytest.mark.parametrize(
    "geometry, volume", [("slab", 1), ("cylinder", np.pi), ("sphere", 4 / 3 * np.pi)]
)
def test_an_averaged_step_may_lie_anywhere(diff1d, geometry, volume):
    settings = {"grid.length": 1, "grid.points": 11, "grid.geometry": geometry, "time.end": 1}
    settings |= {"material.diffusivity": 1, "initial.u": "x < a", "initial.average": "true"}
    places = np.array([0.3, 0.301, 0.35, 0.399])
    data = diff1d.solve(settings | {"sweep.a": ", ".join(map(str, places))})
    power = ["slab", "cylinder", "sphere"].index(geometry) + 1
    close(data["total"], volume * places**power, 1e-12)


def test_a_sweep_is_right_in_members_that_its_grid_was_not_made_for(diff1d):
    pulses = {
        "sweep.place": "linspace(0.1, 0.9, 40)",
        "grid.length": 1,
        "material.diffusivity": 1e-8,
        "initial.u": "exp(-((x - place) / 0.001)^2)",
        "time.end": 5,
        "output.snapshots": 4,
    }
    data = diff1d.solve(pulses)
    squares = 1e-6 + 4e-8 * data["time"][1:, None, None]
    distances = data["x"] - np.linspace(0.1, 0.9, 40)[:, None]
    close(data["u"][1:], np.sqrt(1e-6 / squares) * np.exp(-(distances**2) / squares), 1e-4)
    assert "warning" not in diff1d.messages


@pytest.mark.parametrize(
    "body",
    [
        {"initial.u": "exp(-((x - 0.3) / 1e-3)^2)"},
        {"initial.u": "2 + sin(2 * pi * x)", "grid.periodic": "true"},
        {
            "initial.u": "x",
            "grid.length": None,
            "layer.a.thickness": 0.5,
            "layer.b.thickness": 0.5,
            "layer.b.partition": 3,
        },
    ],
    ids=["narrow", "ring", "partition"],
)
def test_a_run_goes_on_from_a_file_on_a_chosen_grid(diff1d, body):
    settings = {"grid.length": 1, "material.diffusivity": 1e-6, "output.times": "1, 2, 3"} | body
    whole = diff1d.solve(settings | {"time.end": 3})
    diff1d.solve(settings | {"time.end": 1, "output.times": None})
    diff1d.result.rename(diff1d.folder / "first.h5")
    later = {"initial.u": None, "initial.file": "first.h5", "time.start": 1, "time.end": 2}
    diff1d.solve(settings | later | {"output.times": None, "output.interval": 1})
    assert "warning" not in diff1d.messages
    messages = diff1d.call("run", "case.ini", "-f", "grid.origin=0.5", status=2)
    assert "Make them agree" in messages
    (diff1d.folder / "first.h5").unlink()
    diff1d.call("resume", diff1d.result, "time.end=3")
    data = read(diff1d.result)
    close(
        np.interp(whole["x"], data["x"], data["u"][-1]), whole["u"][-1], 1e-3 * np.ptp(whole["u"])
    )
