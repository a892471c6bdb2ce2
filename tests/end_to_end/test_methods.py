"""The implicit and exponential methods, and the choice between them."""

import re

import numpy as np
import pytest
from harness import CPU, GPU, close, orders, slow

ROD = {
    "grid.length": 1,
    "grid.points": 41,
    "material.diffusivity": 1,
    "time.end": 0.2,
    "output.snapshots": 1,
}
NONLINEAR = ROD | {
    "material.diffusivity": "1 + u^2",
    "material.source": "cos(9 * t) - u^3",
    "initial.u": "cos(2 * pi * x) / 2",
}


@pytest.mark.parametrize(
    "ends",
    [{"grid.periodic": "true"}, {"left.value": "0.5 + t^2", "right.flux": "t - (u - 0.5)^3"}],
)
def test_implicit_is_second_order_in_time(diff1d, ends):
    fields = [
        diff1d.solve(NONLINEAR | ends | {"time.method": "implicit", "time.steps": steps})["u"][-1]
        for steps in (80, 160, 320, 640)
    ]
    close(orders(np.abs(np.diff(fields, axis=0)).max(axis=1)), 2, 0.1)


def test_chosen_steps_are_fourth_order(diff1d):
    smooth = NONLINEAR | {"grid.points": 5, "material.diffusivity": 0.1, "time.end": 1}
    linear = smooth | {"material.source": "cos(9 * t) * (1 - u)"}
    exact = diff1d.solve(linear, "time.tolerance=1e-13")["u"][-1]
    errors, steps = [], []
    for digits in range(7, 12):
        u = diff1d.solve(linear, f"time.tolerance=1e-{digits}")["u"][-1]
        errors.append(np.abs(u - exact).max())
        steps.append(diff1d.steps())
    close(np.polyfit(np.log(steps), np.log(errors), 1)[0], -4, 0.5)


REFERENCE_CASES = {
    "uptake": {"material.diffusivity": "exp(a * u)", "left.value": 1},
    "ring": NONLINEAR | {"grid.periodic": "true", "material.diffusivity": "a + u^2"},
    "x, u and t": NONLINEAR
    | {
        "material.diffusivity": "a + x * u^2 + t",
        "left.value": "0.5 + t^2",
        "right.flux": "t - u^3",
    },
    "layers": {
        "grid.points": None,
        "grid.length": None,
        "grid.dx": 0.003,
        "grid.geometry": "sphere",
    }
    | {"layer.a.thickness": 0.6, "layer.a.partition": 3, "layer.a.diffusivity": "a + u"}
    | {"layer.b.thickness": 0.6, "layer.b.resistance": 0.1, "right.h": 5, "right.ambient": 2},
    "linear": {"material.diffusivity": "a + x", "material.source": "x", "left.flux": 1},
}


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "steps", [{"time.tolerance": 1e-9}, {"time.steps": 20}], ids=["chosen", "fixed"]
)
@pytest.mark.parametrize(
    "name", [*(name for name in REFERENCE_CASES if name != "layers"), *slow("layers")]
)
def test_implicit_steps_agree_with_the_reference(diff1d, name, steps, device):
    settings = ROD | REFERENCE_CASES[name] | steps | {"time.method": "implicit", "sweep.a": "1, 2"}
    plain = diff1d.solve(settings, "run.device=reference")
    tuned = diff1d.solve(settings | device)
    assert tuned["u"].tobytes() != plain["u"].tobytes()  # They do not share their code.
    for series in ("u", "total", "uptake_left", "uptake_right"):
        close(tuned[series], plain[series], 2e-8 * np.abs(plain["total"]).max())


def test_the_error_falls_with_the_tolerance(diff1d):
    fields = [
        diff1d.solve(NONLINEAR | {"time.tolerance": 10.0**-digits})["u"][-1]
        for digits in (4, 6, 8, 12)
    ]
    errors = np.abs(fields[:-1] - fields[-1]).max(axis=1)
    assert np.all(errors[1:] < errors[:-1] / 10) and errors[-1] < 2e-8


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("end", [1e-9, 20, 2e6, 5e7])
def test_exponential_matches_an_eigenvector_solution(diff1d, device, end):
    data = diff1d.solve(
        device
        | {
            "grid.dx": 1,
            "grid.points": 300,
            "material.diffusivity": "10^(-1.5 + 1.5 * sin(x^2))",
            "initial.u": "sin(x^3)^2",
            "material.source": "(x - u * 300) * 1e-9",
            "right.h": 0.01,
            "right.ambient": 2,
            "time.end": end,
            "time.method": "exponential",
            "output.snapshots": 1,
        }
    )
    x = data["x"]
    conductance = 10 ** (-1.5 + 1.5 * np.sin((x[:-1] + 0.5) ** 2))
    volume = np.r_[0.5, np.ones(298), 0.5]
    difference = np.diff(np.eye(300), axis=0)
    stiffness = difference.T @ (conductance[:, None] * difference) + np.diag(
        3e-7 * volume + 0.01 * (x == 299)
    )
    steady = np.linalg.solve(stiffness, 1e-9 * x * volume + 0.02 * (x == 299))
    root = np.sqrt(volume)
    rates, modes = np.linalg.eigh(stiffness / np.outer(root, root))
    close(
        data["u"][-1],
        steady
        + modes @ (np.exp(-rates * end) * (modes.T @ (root * (data["u"][0] - steady)))) / root,
        1e-10,
    )


@pytest.mark.parametrize(
    "pulse", ["if(t > 500 && t < 500.001, 1000, 0)", "1000 * ((t - 700)^2 < 0.0005^2)", "spike(t)"]
)
def test_a_brief_pulse_is_never_stepped_over(diff1d, pulse):
    (diff1d.folder / "spike.csv").write_text("0,0\n300,0\n300.001,1000\n300.002,0\n1000,0\n")
    data = diff1d.solve(
        ROD | {"table.spike.file": "spike.csv", "left.flux": pulse, "time.end": 1000}
    )
    close(data["u"][-1], 1, 1e-8)


@pytest.mark.parametrize(
    "source, total",
    [
        pytest.param("t > 372 + x && t < 373 + x", 1, marks=pytest.mark.slow),
        ("exp(-(t - 613)^2)", np.sqrt(np.pi)),
        ("1 / cosh(t - x - 613)^2", 2),
    ],
)
def test_nor_is_a_travelling_or_a_smooth_one(diff1d, source, total):
    close(
        diff1d.solve(ROD | {"material.source": source, "time.end": 1000})["total"][-1], total, 1e-3
    )


def test_a_jump_does_not_ring(diff1d):
    jump = ROD | {
        "initial.u": 50,
        "left.value": 0,
        "time.method": "implicit",
        "time.end": 10,
        "output.snapshots": 50,
    }
    close(diff1d.solve(jump, "output.spacing=log")["u"], 25, 25 + 50e-6)
    # One fixed step keeps at most 0.21 of a mode with its sign reversed, and a long one keeps none.
    assert diff1d.solve(jump, "time.dt=3.3")["min"].min() > -0.21 * 50 * 4 / np.pi
    close(diff1d.solve(jump, "time.end=1e9", "time.steps=1")["u"][-1], 0, 1e-6)


def test_a_huge_step_still_conserves(diff1d):
    data = diff1d.solve(
        ROD | {"initial.u": "x < 0.3", "time.method": "implicit", "time.end": 1e10, "time.steps": 2}
    )
    close(data["total"], data["total"][0], 1e-14)
    close(data["u"][-1], data["total"][0], 1e-12)


def test_a_flat_field_can_start_to_move(diff1d):
    close(diff1d.solve(ROD | {"material.source": "4 * t^3", "time.end": 2})["u"][-1], 16, 1e-3)


def test_a_fixed_step_that_fails_is_retried_smaller(diff1d):
    data = diff1d.solve(
        ROD
        | {
            "material.diffusivity": "exp(9 * u)",
            "left.value": 1,
            "time.method": "implicit",
            "time.steps": 1,
        }
    )
    assert int(re.search(r"done: (\d+) implicit", diff1d.messages)[1]) > 1
    close(data["u"][-1], 1, 0.2)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"material.source": "u^2", "initial.u": 10}, r"not converge at t = 0\.(1|0999)"),
        ({"left.flux": "if(u < 0.3, 1, 0)"}, "jumps with u"),
        ({"left.value": 1, "material.source": "-20 * (u > 0)"}, "jumps with u"),
        ({"material.diffusivity": "1 - 10 * t"}, r"negative or not a number at t = 0\.1"),
    ],
)
def test_a_solve_that_cannot_go_on_fails(diff1d, settings, cause):
    assert re.search(cause, diff1d.call(diff1d.write(ROD | settings), status=1))


@pytest.mark.parametrize(
    "settings, method",
    [
        ({"time.dt": 1e-4}, "explicit"),
        ({}, "exponential"),
        ({"time.end": 1e13}, "exponential"),
        ({"left.value": "t"}, "exponential"),
        ({"left.value": "t^2"}, "implicit"),
        ({"material.source": "u"}, "implicit"),
    ],
)
def test_auto_says_what_it_chose(diff1d, settings, method):
    assert diff1d.solve(ROD | settings)["method"] == method
    assert re.search(rf"done: \d+ {method}", diff1d.messages)
    assert f"method = {method}" in diff1d.call("check", "case.ini")


def test_explicit_with_end_alone_takes_half_the_limit_at_most(diff1d):
    report = diff1d.call("check", diff1d.write(ROD), "time.method=explicit")
    assert 0.49 < float(re.search(r"of dt = (\S+)", report)[1]) / (0.025**2 / 2) <= 0.5


@pytest.mark.parametrize(
    "time, step_order",
    [({}, None), ({"time.steps": 2000}, 1), ({"time.steps": 20, "time.method": "implicit"}, 2)],
)
def test_converge_estimates_the_true_error(diff1d, time, step_order):
    settings = ROD | time | {"initial.u": "cos(pi * x)", "output.snapshots": 1}
    report = diff1d.call("converge", diff1d.write(settings))
    assert not diff1d.result.parent.exists()
    found = {
        what: (float(error), float(order))
        for what, error, order in re.findall(
            r"(\w+) +estimated error (\S+), observed order (\S+)", report
        )
    }
    in_space = np.exp(-0.2 * (80 * np.sin(np.pi / 80)) ** 2)
    close(found["grid"][0] / (in_space - np.exp(-0.2 * np.pi**2)), 1, 0.05)
    close(found["grid"][1], 2, 0.05)
    if step_order:
        close(found["step"][0] / abs(diff1d.solve(settings)["u"][-1, 0] - in_space), 1, 0.05)
        close(found["step"][1], step_order, 0.05)


def test_converge_on_a_steep_grading_and_with_dense_snapshots(diff1d):
    steep = ROD | {
        "grid.points": 6,
        "grid.grading": 100,
        "left.value": 1,
        "time.end": 0.01,
        "time.method": "explicit",
    }
    report = diff1d.call("converge", diff1d.write(steep))
    assert 0 < float(re.search(r"total estimated error\D*([\d.e+-]*\d)", report)[1]) < 1
    dense = ROD | {
        "initial.u": "cos(pi * x)",
        "time.method": "implicit",
        "time.dt": 0.05,
        "output.snapshots": None,
        "output.interval": 0.002,
    }
    assert re.search(r"step .* order (2\.0|1\.9)", diff1d.call("converge", diff1d.write(dense)))


def test_a_fixed_sink_beside_a_source_of_u(diff1d):
    layers = {f"layer.{name}.thickness": 1 for name in "ab"} | {"grid.dx": 0.1}
    layers |= {"layer.a.source": -1, "layer.b.source": "2 * t", "material.diffusivity": 1}
    data = diff1d.solve(layers | {"time.end": 2, "time.method": "implicit"})
    close(data["total"], data["time"] ** 2 - data["time"], 1e-9)


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("points, periodic", [(20, False), (37, True), (700, False)])
def test_enormous_implicit_steps_keep_the_total(diff1d, device, points, periodic):
    settings = {"grid.points": points, "grid.dx": 1, "grid.periodic": periodic, "sweep.a": 1}
    settings |= {"material.diffusivity": "a + x / 9", "initial.u": "x > 9", "run.device": device}
    for dt in (1e7, 1e13, 1e17, 1e20):
        data = diff1d.solve(settings | {"time.method": "implicit", "time.dt": dt, "time.steps": 5})
        close(data["mean"], data["mean"][0], 1e-12 + 1e-29 * dt)
        close(data["u"][-1], data["mean"][-1], 1e-9)
        assert "done: 5 implicit steps" in diff1d.messages
