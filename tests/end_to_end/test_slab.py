"""The uniform slab against exact solutions. They check the arithmetic that all back ends share."""

from math import erf

import numpy as np
import pytest
from harness import CPU, GPU, SLAB, STREAMED, close, orders

MODES = {
    "closed": ("cos", {}, 20000),
    "held": ("sin", {"left.value": 0, "right.value": 0}, 20000),
    "periodic": ("sin", {"grid.periodic": "true"}, 20001),
}


@pytest.mark.parametrize("device", [CPU, GPU, STREAMED])
@pytest.mark.parametrize(
    "ends, precision",
    [("closed", "double"), ("held", "single"), ("held", "double"), ("periodic", "double")],
)
def test_a_mode_decays_by_its_discrete_factor(diff1d, device, ends, precision):
    wave, settings, length = MODES[ends]
    angle = 400 * np.pi / length
    data = diff1d.solve(
        SLAB
        | settings
        | device
        | {
            "grid.points": 20001,
            "initial.u": f"{wave}({angle!r} * x)",
            "time.steps": 1000,
            "output.every": 300,
            "run.precision": precision,
        }
    )
    decay = (1 - 0.8 * np.sin(angle / 2) ** 2) ** np.array([0, 300, 600, 900, 1000])
    close(
        data["u"],
        np.outer(decay, getattr(np, wave)(angle * data["x"])),
        1e-12 if precision == "double" else 1e-5,
    )
    assert data["u"].dtype == {"double": np.float64, "single": np.float32}[precision]


def test_a_step_converges_to_erf_at_second_order(diff1d):
    errors = []
    for intervals in (100, 200, 400):
        data = diff1d.solve(
            {
                "grid.origin": -1,
                "grid.length": 2,
                "grid.points": intervals + 1,
                "material.diffusivity": 1,
                "initial.u": "if(abs(x) < 1e-9, 0, if(x < 0, -1, 1))",
                "time.end": 0.01,
                "time.steps": intervals**2 // 100,
            }
        )
        errors.append(np.abs(data["u"][-1] - [erf(x / 0.2) for x in data["x"]]).max())
    close(orders(errors), 2, 0.05)


def test_one_step_is_the_textbook_one(diff1d):
    before, after = diff1d.solve(SLAB | {"initial.u": "sin(x^2)", "time.steps": 1})["u"]
    padded = np.pad(before, 1, mode="reflect")
    close(after, before + 0.2 * (padded[:-2] - 2 * before + padded[2:]), 1e-15)


@pytest.mark.parametrize("points", [2, 3])
def test_the_shortest_grids_settle_at_their_mean(diff1d, points):
    close(
        diff1d.solve(SLAB | {"grid.points": points, "initial.u": "x"})["u"][-1],
        (points - 1) / 2,
        1e-15,
    )


def test_the_limit_itself_is_stable(diff1d):
    data = diff1d.solve(SLAB | {"grid.dx": 0.1, "time.dt": 0.005, "initial.u": "sin(999 * x)"})
    assert np.all(np.diff(data["max"]) <= 1e-15) and np.all(np.diff(data["min"]) >= -1e-15)


def test_single_precision_warns_only_when_it_cannot_resolve_the_field(diff1d):
    settings = SLAB | {"run.precision": "single", "time.steps": 100000}
    diff1d.solve(settings)
    assert "single precision cannot" not in diff1d.messages
    diff1d.solve(settings | {"initial.u": "if(x < 50, 300, 301)"})
    assert "cannot resolve" in diff1d.messages
    for drive in ({"material.source": 1e-6}, {"left.flux": 1e-6}):
        diff1d.solve(settings | drive | {"initial.u": 300})
        assert "cannot resolve" in diff1d.messages
    diff1d.solve(SLAB | {"initial.u": 1e-50, "output.precision": "single"})
    assert "too small" in diff1d.messages
