"""time.method = steady."""

import numpy as np
import pytest
from harness import CPU, GPU, ROOT, close, meets_expectations, opens_everywhere, read

IGNITION = ROOT / "tests/data/questions/ignition.ini"
BODY = {"grid.length": 1, "grid.points": 101, "material.diffusivity": 1, "time.method": "steady"}
HELD = {"left.value": 1, "right.value": 0}
TRAP = {"parameters.trapping": "8 * u * (5 - w) - 2 * w", "material.source": "-trapping"}
TRAP |= {"material.w.source": "trapping"}


def trapped(u):
    return 40 * u / (8 * u + 2)


# Each has its changes to BODY, the dataset, its exact value from x, and a tolerance.
KNOWN = {
    "a line": (HELD, "u", lambda x: 1 - x, 1e-12),
    "D(u)": (
        HELD | {"material.diffusivity": "exp(2 * u)"},
        "u",
        lambda x: 0.5 * np.log(1 + (np.e**2 - 1) * (1 - x)),
        1e-7,
    ),
    "a heated sphere": (
        {"grid.geometry": "sphere", "material.source": 6, "right.h": 4, "right.ambient": 1},
        "u",
        lambda x: 2.5 - x**2,
        1e-4,
    ),
    "radiation": (
        {"left.flux": 16, "right.flux": "-u^4", "initial.u": 1},
        "u",
        lambda x: 2 + 16 * (1 - x),
        1e-9,
    ),
    "t is the start": (
        {"left.value": "sin(t)", "right.value": "t", "time.start": 3},
        "u",
        lambda x: np.sin(3) * (1 - x) + 3 * x,
        1e-12,
    ),
    "closed": ({"initial.u": "if(x < 0.505, 2, 0)"}, "u", lambda x: 1.01, 1e-12),
    "closed, with D(u)": (
        {"initial.u": "x", "material.diffusivity": "0.01 + u^2"},
        "u",
        lambda x: 0.5,
        1e-11,
    ),
    "a ring": (
        {"grid.periodic": "true", "initial.u": 3, "material.source": "cos(2 * pi * x)"},
        "u",
        lambda x: 3 + np.cos(2 * np.pi * x) / (2 * np.pi) ** 2,
        1e-5,
    ),
    "balanced fluxes": (
        {"left.flux": 0.3, "right.flux": "-0.1 - 0.2", "initial.u": 7},
        "u",
        lambda x: 7.15 - 0.3 * x,
        1e-10,
    ),
    "a very slow leak": (
        {"initial.u": "x", "right.h": 1e-25, "right.ambient": 4},
        "u",
        lambda x: 4,
        1e-9,
    ),
    "a barrier": (
        HELD | {"material.diffusivity": "if(abs(x - 0.5) < 0.1, 1e-22, 1)", "initial.u": "x^2"},
        "u",
        lambda x: np.clip((0.6 - x) / 0.2, 0, 1),
        1e-9,
    ),
    "a closed barrier": (
        {"material.diffusivity": "if(abs(x - 0.5) < 0.1, 1e-22, 1)", "initial.u": "x"},
        "u",
        lambda x: 0.5,
        1e-9,
    ),
    "a slow trap": (
        HELD | {"material.w.source": "1e-25 * (u - w)", "initial.w": "x"},
        "w",
        lambda x: 1 - x,
        1e-9,
    ),
    "sedimentation": (
        {"material.velocity": 20, "initial.u": 1, "grid.points": 401},
        "total",
        lambda x: 1,
        1e-10,
    ),
    "a slow drain through a contact": (
        {
            "grid.length": None,
            "grid.points": None,
            "grid.dx": 0.05,
            "layer.tank.thickness": 1,
            "layer.tank.initial": 1,
            "layer.pipe.thickness": 1,
            "layer.pipe.resistance": 1e25,
            "right.value": 0,
        },
        "u",
        lambda x: 0,
        1e-9,
    ),
    "radiating to nothing": (
        {"initial.u": 10, "right.flux": "-1e-9 * u^4", "series.lowest": "min"},
        "u",
        lambda x: 0,
        1e-4,
    ),
    "SI units": (
        HELD | {"grid.length": 1e-9, "material.diffusivity": 1e-30, "left.value": 1e28},
        "inflow_left",
        lambda x: 1e7,
        1e-3,
    ),
    "already steady": ({"initial.u": 300}, "u", lambda x: 300, 0),
    "nothing at all": ({}, "u", lambda x: 0, 0),
    "bistable, from below": (
        {"material.source": "u * (1 - u) * (u - 0.4)", "initial.u": "0.39 + 0.1 * cos(pi * x)"},
        "u",
        lambda x: 0,
        1e-12,
    ),
    "bistable, from above": (
        {"material.source": "u * (1 - u) * (u - 0.4)", "initial.u": "0.41 + 0.1 * cos(pi * x)"},
        "u",
        lambda x: 1,
        1e-12,
    ),
    "algebraic decay": ({"material.source": "-u^2", "initial.u": 1}, "u", lambda x: 0, 1e-9),
    "advection": (
        HELD | {"material.velocity": 3},
        "u",
        lambda x: (np.e**3 - np.exp(3 * x)) / (np.e**3 - 1),
        2e-4,
    ),
    "a trap": (HELD | TRAP, "w", lambda x: trapped(1 - x), 1e-9),
    "a closed trap": (TRAP | {"initial.u": "10 * x"}, "u", lambda x: 1, 1e-9),
    "a closed reaction": (
        {
            "material.source": "-u * w",
            "material.w.diffusivity": 0.1,
            "material.w.source": "-u * w",
            "initial.u": "4 * x",
            "initial.w": 0.5,
        },
        "u",
        lambda x: 1.5,
        1e-9,
    ),
    "a bath": (
        {"state.bath.initial": 3, "state.bath.rate": "-inflow_left / 2", "left.value": "bath"},
        "u",
        lambda x: 2,
        1e-10,
    ),
    "latent heat": (
        {
            "material.diffusivity": None,
            "material.conductivity": 1,
            "material.latent_heat": 9,
            "material.melting": "0, 1",
            "initial.u": "if(x < 0.505, 3, -1)",
        },
        "u",
        lambda x: (0.505 * 12 - 0.495) / 10,
        1e-8,
    ),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_answers(diff1d, name):
    changes, dataset, exact, tolerance = KNOWN[name]
    data = diff1d.solve(BODY | changes)
    assert data["time"].tolist() == [changes.get("time.start", 0)] and data["method"] == "steady"
    close(data[dataset][0], exact(data["x"]), tolerance)
    assert ("warning" in diff1d.messages) == (name == "t is the start")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["D(u)", "closed", "a closed trap"])
def test_on_the_gpu(diff1d, name):
    changes, dataset, exact, tolerance = KNOWN[name]
    data = diff1d.solve(BODY | changes | {"run.device": "gpu"})
    close(data[dataset][0], exact(data["x"]), tolerance)


@pytest.mark.parametrize("device", [CPU, GPU])
def test_a_long_grid(diff1d, device):
    data = diff1d.solve(BODY | HELD | device | {"grid.points": 20001, "material.source": 2})
    close(data["u"][0], 1 - data["x"] ** 2, 1e-9)


@pytest.mark.parametrize("grid", ["grid.points=401", "grid.points="])
def test_just_below_ignition(diff1d, grid):
    meets_expectations(diff1d, IGNITION, grid)
    opens_everywhere(diff1d.result)


def test_a_u_value_from_a_config_that_runs_in_time(diff1d):
    wall = {
        "layer.brick.thickness": 0.2,
        "layer.brick.conductivity": 0.8,
        "layer.brick.capacity": 1.5e6,
        "layer.wool.thickness": 0.1,
        "layer.wool.conductivity": 0.04,
        "layer.wool.capacity": 3e4,
        "left.h": 8,
        "left.ambient": 20,
        "right.h": 25,
        "right.ambient": 0,
        "series.U": "inflow_left / 20",
        "time.end": 86400,
        "output.interval": 3600,
    }
    data = diff1d.solve(wall, "time.method=steady")
    exact = 1 / (1 / 8 + 0.25 + 2.5 + 1 / 25)
    close(data["U"], exact, 1e-12)
    for line in f"U: {exact:.7g}", f"inflow_right: {-20 * exact:.7g}":
        assert line in diff1d.messages
    assert "warning" not in diff1d.messages
    assert "no time to go on in" in diff1d.call("resume", diff1d.result, "time.end=5", status=2)
    assert "good enough" in diff1d.call("converge", "case.ini", "time.method=steady")
    (diff1d.folder / "again.ini").write_text(data["config"])
    diff1d.call("run", "again.ini")
    assert read(diff1d.folder / "output/again.h5")["u"].tobytes() == data["u"].tobytes()


NONE = {
    "ignition": (
        {"material.source": "3.52 * exp(u)", "left.value": 0, "right.value": 0},
        "blow up",
    ),
    "a net inflow": ({"left.flux": 1}, "u drifts for ever"),
    "a slight net inflow": (
        {"left.flux": 1, "right.flux": -0.999999, "initial.u": "x"},
        "u drifts",
    ),
    "a source in a trap": (TRAP | {"left.flux": 1e-3}, "u "),
    "a trickle": ({"left.flux": 1e-25, "initial.u": 1}, "u "),
    "growth": ({"material.source": "u", "initial.u": 1}, ""),
    "a state that counts": (HELD | {"state.passed.rate": "-inflow_right"}, "passed drifts"),
    "a limit cycle": (
        {
            "grid.points": 5,
            "material.source": "1 - 4 * u + u^2 * w",
            "material.w.source": "3 * u - u^2 * w",
        },
        "oscillates",
    ),
}


@pytest.mark.parametrize("name", NONE)
def test_no_steady_state(diff1d, name):
    changes, reason = NONE[name]
    messages = diff1d.call("run", diff1d.write(BODY | changes), status=1)
    assert "no steady state" in messages and reason in messages
    assert not diff1d.result.exists() and not diff1d.part.exists()


def test_a_sweep_marks_the_members_that_have_none(diff1d):
    sweep = {"sweep.heat": "1, 3.5, 3.6, 2", "material.source": "heat * exp(u)"}
    messages = diff1d.call("run", diff1d.write(BODY | HELD | sweep | {"left.value": 0}), status=1)
    data = read(diff1d.result)
    assert data["status"].tolist() == [0, 0, 8, 0] and np.isnan(data["u"][0, 2]).all()
    close(data["max"][0, [0, 1, 3]], [0.140539, 1.085159, 0.328952], 1e-3)
    assert "no steady state" in messages and "heat = 3.6" in messages
    assert "inflow_left: median" in messages


def test_the_check_covers_a_steady_state(diff1d):
    skin = {"left.value": 1, "material.source": "-1e5 * u"}
    diff1d.solve(BODY | skin)
    assert "is off by about" in diff1d.messages
    close(diff1d.solve(BODY | skin | {"grid.points": None})["inflow_left"], 1e5**0.5, 0.04)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"time.end": 1}, "a steady state has no steps"),
        ({"output.snapshots": 5}, "a steady state has no steps"),
        ({"events.done": "mean > 0.1"}, "no events"),
        ({"sweep.a": "1, 2", "left.value": "a", "run.device": "gpu"}, "runs on the CPU"),
    ],
)
def test_bad_input(diff1d, change, message):
    assert message in diff1d.call("run", diff1d.write(BODY | change), status=2)
