"""Elements of higher degree, on grids that the config gives."""

import numpy as np
import pytest
from harness import close, orders, read, same_rows

COMMON = {"time.end": 0.2, "time.tolerance": 1e-9, "output.snapshots": 4}
BODY = {"grid.length": 1, "probes.inside": 0.37, "probes.edge": 1}
RAMP = "1 - exp(-(t / 0.05)^2)"
LAYERS = {
    "layer.a.thickness": 0.4,
    "layer.b.thickness": 0.6,
    "layer.a.diffusivity": 1,
    "layer.b.diffusivity": "0.5 + u",
    "probes.inside": 0.37,
    "left.value": RAMP,
}

# Between them they have every term of the operator.
PROBLEMS = {
    "nonlinear": BODY | {"material.diffusivity": "exp(2 * u)", "left.value": RAMP},
    "sphere": BODY
    | {
        "grid.geometry": "sphere",
        "material.conductivity": "1 + x^2",
        "material.capacity": "2 + x^2",
        "material.source": "cos(3 * x) * (1 + t) - u^2",
        "right.h": 3,
        "right.ambient": RAMP,
    },
    "cylinder": BODY
    | {"grid.geometry": "cylinder", "material.diffusivity": "1 + t", "right.value": RAMP},
    "tube": BODY
    | {
        "grid.geometry": "cylinder",
        "grid.origin": 0.2,
        "material.diffusivity": "1 + 0.1 * grad(u)^2",
        "left.flux": f"{RAMP} - u^4",
    },
    "ring": BODY
    | {
        "grid.periodic": "true",
        "material.diffusivity": 0.1,
        "material.velocity": "1 + u / 2",
        "initial.u": "0.3 * sin(2 * pi * x)",
    },
    "outflow": BODY
    | {
        "material.diffusivity": 0.5,
        "material.velocity": "2 + x",
        "left.value": RAMP,
        "right.outflow": "true",
    },
    "partition": LAYERS | {"layer.b.partition": 2},
    "resistance": LAYERS | {"layer.b.resistance": 0.3, "layer.b.partition": 0.5},
    "enthalpy": BODY
    | {"material.conductivity": 1, "material.capacity": "1 + 2 * u^2", "left.value": RAMP},
    "trap": BODY
    | {
        "parameters.r": "30 * u * (1 - w) - 10 * w",
        "material.diffusivity": 1,
        "material.source": "-r",
        "material.w.source": "r",
        "left.value": RAMP,
    },
    "two_fields": BODY
    | {
        "material.diffusivity": "1 + v",
        "material.velocity": "-0.3 * grad(v)",
        "material.source": "v - u * v",
        "material.v.diffusivity": "0.5 + u^2",
        "material.v.source": "u",
        "left.value": RAMP,
        "right.v.flux": f"{RAMP} - u * v",
    },
    "three_fields": BODY
    | {
        "material.diffusivity": 1,
        "material.source": "-3 * u",
        "material.v.diffusivity": 0.5,
        "material.v.source": "3 * u - 2 * v",
        "material.w.diffusivity": 2,
        "material.w.source": "2 * v",
        "left.value": RAMP,
    },
    "states": BODY
    | {
        "state.bath.rate": f"5 * ({RAMP}) - inflow_left",
        "state.seen.rate": "flux_inside + max - seen",
        "material.diffusivity": "1 + seen",
        "initial.u": "-0.1 * sin(pi * x / 2)^4",
        "left.value": "bath",
    },
}


def on_grid(name, intervals, degree):
    settings = COMMON | PROBLEMS[name] | {"grid.degree": degree}
    if "grid.length" in settings:
        return settings | {"grid.points": intervals + ("grid.periodic" not in settings)}
    return settings | {
        "layer.a.points": 2 * intervals // 5 + 1,
        "layer.b.points": 3 * intervals // 5 + 1,
    }


def quantities(data):
    return [
        name
        for name, values in data.items()
        if isinstance(values, np.ndarray) and name not in ("x", "time", "steps")
    ]


def agree(got, expected, tolerance):
    for name in quantities(expected):
        close(got[name], expected[name], tolerance * max(1, np.abs(expected[name]).max()))


@pytest.mark.parametrize("name", PROBLEMS)
def test_elements_agree_with_many_points(diff1d, name):
    got = diff1d.solve(on_grid(name, 60, 6), "run.verify=false")
    fine = diff1d.solve(on_grid(name, 3000, 1), "run.verify=false")
    kept = [np.abs(fine["x"] - x).argmin() for x in got["x"]]
    kept = np.array(kept) + np.r_[0, np.diff(kept) == 0]  # The second side of a jump.
    fine = {
        key: fine[key][:, kept] if fine[key].ndim == 2 else fine[key] for key in quantities(fine)
    }
    agree(got, fine, 1e-5)


@pytest.mark.parametrize("device", ["reference", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", PROBLEMS)
def test_devices_agree(diff1d, name, device):
    settings = on_grid(name, 30, 6) | {"time.tolerance": None, "time.steps": 12}
    expected = diff1d.solve(settings, "run.verify=false", "run.device=cpu")
    got = diff1d.solve(settings, "run.verify=false", f"run.device={device}")
    agree(got, expected, 2e-6 if "material.velocity" in settings else 1e-8)


@pytest.mark.parametrize("degree", [4, 6, 9])
@pytest.mark.parametrize("name", ["nonlinear", "cylinder", "ring", "partition", "enthalpy"])
def test_the_total_is_kept_to_rounding(diff1d, name, degree):
    data = diff1d.solve(on_grid(name, 20, degree), "run.verify=false", "time.tolerance=1e-4")
    came_in = data["uptake_left"] + data["uptake_right"]
    close(data["total"] - came_in, data["total"][0] - came_in[0], 1e-13)


@pytest.mark.parametrize("degree", [4, 5, 6, 7])
@pytest.mark.parametrize(("geometry", "power"), [("slab", 0), ("cylinder", 1), ("sphere", 2)])
def test_the_order_is_the_degree_plus_one(diff1d, geometry, power, degree):
    settings = {
        "grid.length": 1,
        "grid.geometry": geometry,
        "grid.degree": degree,
        "grid.per_element": 20,
        "material.diffusivity": 1,
        "material.source": f"81 * cos(9 * x) + {power} * if(x > 0, 9 * sin(9 * x) / x, 81)",
        "right.value": "cos(9)",
        "time.method": "steady",
        "run.verify": "false",
    }
    errors = []
    for elements in (8, 16):
        data = diff1d.solve(settings, f"grid.points={20 * elements + 1}")
        errors.append(np.abs(data["u"][-1] - np.cos(9 * data["x"])).max())
    assert orders(errors)[0] > degree + 0.5 - power / 2  # The centre of a sphere loses one.


def test_extremes_lie_between_the_nodes(diff1d):
    settings = COMMON | {"grid.length": 1, "grid.points": 37, "grid.degree": 6}
    settings |= {"material.diffusivity": 0, "initial.u": "cos(6 * (x - 0.1234))"}
    data = diff1d.solve(settings)
    close(data["max"], 1, 1e-6)
    close(data["min"], -1, 1e-6)


def test_a_step_in_the_start_is_stored_with_no_overshoot(diff1d):
    settings = COMMON | {"grid.length": 1, "grid.points": 101, "grid.degree": 6}
    settings |= {"grid.per_element": 25, "material.diffusivity": 1, "left.value": 1}
    data = diff1d.solve(settings | {"initial.u": "x > 0.5"}, "run.verify=false")
    assert data["u"][0].min() == data["min"][0] == 0 and data["u"][0].max() == data["max"][0] == 1
    close(data["total"][0] - data["uptake_left"][0], 0.5, 1e-15)


@pytest.mark.parametrize("name", ["nonlinear", "trap", "ring"])
def test_an_extended_run_equals_an_unbroken_one(diff1d, name):
    settings = on_grid(name, 30, 6) | {"output.snapshots": None, "output.interval": 0.05}
    whole = diff1d.solve(settings)
    diff1d.solve(settings, "time.end=0.1")
    diff1d.call("resume", diff1d.result, "time.end=0.2")
    same_rows(read(diff1d.result), whole)


def test_a_result_is_the_start_of_another_run(diff1d):
    settings = on_grid("nonlinear", 300, 6) | {"grid.per_element": 30}
    whole = diff1d.solve(settings)
    diff1d.solve(settings, "time.end=0.1")
    diff1d.result.rename(diff1d.folder / "first.h5")
    rest = diff1d.solve(settings, "time.start=0.1", "initial.file=first.h5")
    close(rest["u"][-1], whole["u"][-1], 1e-8)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("grid.degree=2", "from 4 to 10"),
        ("grid.degree=6.5", "from 4 to 10"),
        ("grid.per_element=0", "1 or more"),
        ("grid.points=100001", "the most is 4096"),
        ("time.method=explicit", "grid.degree needs implicit steps"),
    ],
)
def test_bad_elements_are_refused(diff1d, override, message):
    config = diff1d.write(on_grid("nonlinear", 60, 6))
    assert message in diff1d.call("run", config, override, status=2)
