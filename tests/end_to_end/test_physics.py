"""The whole equation: order of convergence, and what must hold for any problem."""

import random

import numpy as np
import pytest
from harness import GPU, close, orders

METHODS = ["explicit", "implicit", "exponential"]
POWERS = {"slab": 0, "cylinder": 1, "sphere": 2}


# Made for u = exp(-t) cos(x), with conductivity 1 + x^2 + u^2 and capacity 2 + x^2.
def manufactured(geometry, origin, end):
    u, slope = "(exp(-t) * cos(x))", "(-exp(-t) * sin(x))"
    k = f"(1 + x^2 + {u}^2)"
    over_x = f"if(x > 0, {slope} / x, -exp(-t))"
    settings = {
        "grid.geometry": geometry,
        "grid.origin": origin,
        "grid.length": 1,
        "grid.grading": 2,
        "material.conductivity": "1 + x^2 + u^2",
        "material.capacity": "2 + x^2",
        "initial.u": "cos(x)",
        "material.source": f"-(2 + x^2) * {u} + {k} * {u} - (2 * x + 2 * {u} * {slope}) * {slope}"
        f" - {POWERS[geometry]} * {k} * {over_x} + {u} - u",
    }
    for side, x, sign in (("left", origin, -1), ("right", origin + 1, 1))[origin == 0 :]:
        value, inflow = (
            text.replace("exp", "EXP").replace("x", f"({x})")
            for text in (u, f"{sign} * {k} * {slope}")
        )
        settings |= {
            "value": {f"{side}.value": value},
            "flux": {f"{side}.flux": f"{inflow} + {value}^3 - u^3"},
            "convection": {
                f"{side}.h": "2 + t",
                f"{side}.ambient": f"{value} + {inflow} / (2 + t)",
            },
        }[end]
    return settings


@pytest.mark.parametrize("end", ["value", "flux", "convection"])
@pytest.mark.parametrize("origin", [pytest.param(0, marks=pytest.mark.unsanitized), 0.5])
@pytest.mark.parametrize("geometry", POWERS)
def test_second_order_in_space(diff1d, geometry, origin, end):
    field, face, inflow = [], [], []
    for intervals in (20, 40, 80):
        data = diff1d.solve(
            manufactured(geometry, origin, end)
            | {
                "grid.points": intervals + 1,
                "time.end": 0.05,
                "time.steps": 3 * intervals**2 // 2,
                "output.snapshots": 1,
            }
        )
        exact = np.exp(-0.05) * np.cos(data["x"])
        x = origin + 1
        field.append(np.abs(data["u"][-1] - exact).max())
        face.append(np.abs(data["u"][-1] - exact)[[0, -1]].max())
        inflow.append(
            abs(data["inflow_right"][-1] + (1 + x**2 + exact[-1] ** 2) * np.exp(-0.05) * np.sin(x))
        )
    close(orders(field)[-1], 2, 0.15)
    assert face[-1] < 1e-14 or orders(face)[-1] > 1.8
    assert orders(inflow)[-1] > 1.8


@pytest.mark.parametrize("geometry", POWERS)
@pytest.mark.parametrize("resistance", [0, 0.3])
def test_second_order_at_an_interface(diff1d, geometry, resistance):
    """u = exp(-t) exp(x) inside x = 1, and exp(-t) (a + b x^2) outside, joined by the contact."""
    m, b = POWERS[geometry], np.e / 6
    a = 2 * (np.e + resistance * np.e) - b
    errors = []
    for points in (11, 21, 41):
        data = diff1d.solve(
            {
                "grid.geometry": geometry,
                "grid.origin": 0.5,
                "layer.a.thickness": 0.5,
                "layer.a.points": points,
                "layer.a.diffusivity": 1,
                "layer.a.initial": "exp(x)",
                "layer.a.source": f"-(2 + {m} / x) * exp(x - t)",
                "layer.b.thickness": 1,
                "layer.b.points": points,
                "layer.b.conductivity": 3,
                "layer.b.capacity": 5,
                "layer.b.partition": 2,
                "layer.b.resistance": resistance,
                "layer.b.initial": f"{a} + {b} * x^2",
                "layer.b.source": f"-exp(-t) * (5 * ({a} + {b} * x^2) + {6 * b * (1 + m)})",
                "left.value": "exp(0.5 - t)",
                "right.value": f"exp(-t) * {a + 4 * b}",
                "time.end": 0.3,
                "time.tolerance": 1e-10,
                "output.snapshots": 1,
                "probes.interface": 1,
            }
        )
        x = data["x"]
        assert x[points - 1] == 1 and x[points] == np.nextafter(1, 2)
        error = np.abs(data["u"][-1] - np.exp(-0.3) * np.where(x <= 1, np.exp(x), a + b * x**2))
        errors.append(
            [
                error.max(),
                error[points - 1 : points + 1].max(),
                abs(data["flux_interface"][-1] + np.exp(0.7)),
            ]
        )
        assert data["u_interface"][-1] == data["u"][-1, points - 1]
    assert np.all(orders(errors)[-1] > 1.8)


def random_problem(seed, method):
    """Layers and two ends, with no source. The exponential method gets a linear problem."""
    chance = random.Random(seed)
    functions = [""] if method == "exponential" else ["", " * (1 + u^2 / 9)", " * (1 + sin(t) / 2)"]
    layers = [
        {
            "thickness": chance.uniform(0.3, 1),
            "points": chance.randint(3, 12),
            "grading": chance.uniform(0.5, 2),
            "conductivity": f"{chance.uniform(0.2, 2)}{chance.choice(functions)}",
            "capacity": chance.uniform(0.5, 5),
            "partition": chance.choice([1, chance.uniform(0.5, 2)]),
            "initial": chance.uniform(0, 1),
            "resistance": chance.choice([0, chance.uniform(0.1, 1)]),
        }
        for _ in range(chance.randint(1, 4))
    ]
    level = "0.5" if method == "exponential" else "0.5 + sin(9 * t) / 2"
    ends = [
        chance.choice([{}, {"value": level}, {"h": 3, "ambient": level}, {"flux": "0.3 - u / 2"}])
        for _ in range(2)
    ]
    return layers, ends


def as_settings(layers, ends, method):
    settings = {"time.end": 0.4, "time.method": method, "output.snapshots": 8}
    if method == "explicit":
        settings["time.dt"] = 2e-6
    for index, layer in enumerate(layers):
        settings |= {f"layer.l{index}.{key}": value for key, value in layer.items()}
    for side, end in zip(("left", "right"), ends, strict=True):
        settings |= {f"{side}.{key}": value for key, value in end.items()}
    return settings | {"layer.l0.resistance": 0}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(8))
def test_total_and_uptake_balance(diff1d, seed, method):
    layers, ends = random_problem(seed, method)
    grid = {"grid.geometry": list(POWERS)[seed % 3], "grid.origin": 0.3}
    if seed % 4 == 3:
        grid, ends = {"grid.periodic": "true", "layer.l0.resistance": seed % 8 // 4}, [{}, {}]
    data = diff1d.solve(as_settings(layers, ends, method) | grid)
    unexplained = data["total"] - data["uptake_left"] - data["uptake_right"]
    close(unexplained, unexplained[0], 2e-12 * data["total"].max())
    if seed % 3 == 0 or seed % 4 == 3:
        close(
            unexplained[0],
            sum(one["thickness"] * one["capacity"] * one["initial"] for one in layers),
            1e-13,
        )
    assert np.all(np.diff(data["x"]) > 0)
    assert np.array_equal(data["max"], data["u"].max(axis=1)) and np.array_equal(
        data["min"], data["u"].min(axis=1)
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(10, 15))
def test_a_mirrored_problem_gives_the_mirrored_answer(diff1d, seed, method):
    layers, ends = random_problem(seed, method)
    mirrored = [
        layer | {"grading": 1 / layer["grading"], "resistance": after["resistance"]}
        for layer, after in zip(layers, [*layers[1:], layers[0]], strict=True)
    ]
    one = diff1d.solve(as_settings(layers, ends, method))
    other = diff1d.solve(as_settings(mirrored[::-1], ends[::-1], method))
    close(one["u"], other["u"][:, ::-1], 1e-9)
    close(one["inflow_left"], other["inflow_right"], 1e-7)
    close(one["uptake_right"], other["uptake_left"], 1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(20, 25))
def test_bounds_are_kept(diff1d, seed, method):
    layers, ends = random_problem(seed, method)
    layers = [layer | {"partition": 1, "initial": "sin(40 * x) > 0"} for layer in layers]
    data = diff1d.solve(as_settings(layers, ends, method), "output.spacing=log")
    close(data["u"], 0.5, 0.5 + (1e-6 if method == "implicit" else 1e-13))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_scaling_u_only_scales_the_answer(diff1d, method, scale):
    settings = {
        "parameters.s": 1,
        "grid.length": 1,
        "grid.points": 21,
        "material.diffusivity": "1 + x",
        "material.source": "s - u",
        "initial.u": "s * (x < 0.5)",
        "right.value": "s / 3",
        "time.end": 0.1,
        "time.method": method,
    }
    close(
        diff1d.solve(settings, f"parameters.s={scale}")["u"] / scale,
        diff1d.solve(settings)["u"],
        1e-10,
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "geometry, area", [("slab", 1), ("cylinder", 4 * np.pi), ("sphere", 16 * np.pi)]
)
def test_flux_is_not_gradient(diff1d, method, geometry, area):
    data = diff1d.solve(
        {
            "grid.geometry": geometry,
            "grid.length": 2,
            "grid.points": 21,
            "material.conductivity": 40,
            "material.capacity": 3e6,
            "right.flux": 700,
            "time.end": 5000,
            "time.method": method,
            "probes.face": 2,
        }
    )
    close(data["total"], 700 * area * data["time"], 1e-12 * data["total"][-1])
    close(data["flux_face"], -700, 0)


@pytest.mark.parametrize("time", [{}, {"time.dt": 3600, "time.method": "implicit"}])
def test_a_steel_sheet_on_insulation_conducts_as_resistances_in_series(diff1d, time):
    data = diff1d.solve(
        time
        | {
            "layer.steel.thickness": 0.001,
            "layer.steel.points": 5,
            "layer.steel.conductivity": 50,
            "layer.steel.capacity": 3.6e6,
            "layer.foam.thickness": 0.1,
            "layer.foam.points": 21,
            "layer.foam.conductivity": 0.03,
            "layer.foam.capacity": 4e4,
            "left.h": 25,
            "left.ambient": 0,
            "right.h": 8,
            "right.ambient": 20,
            "time.end": 100 * 3600,
        }
    )
    close(data["inflow_right"][-1], 20 / (1 / 25 + 0.001 / 50 + 0.1 / 0.03 + 1 / 8), 1e-8)


@pytest.mark.parametrize("device", [pytest.param({}, id="auto"), GPU])
def test_a_graded_sphere_with_nonlinear_diffusion_makes_no_lithium(diff1d, device):
    data = diff1d.solve(
        device
        | {
            "grid.geometry": "sphere",
            "grid.length": 5e-6,
            "grid.points": 31,
            "grid.grading": 0.2,
            "material.diffusivity": "1e-14 * (1.2 - u / 3e4)",
            "initial.u": 3000,
            "right.flux": 1e-5,
            "time.end": 1800,
        }
    )
    close(data["mean"], 3000 + 3e-5 * data["time"] / 5e-6, 1e-8)
