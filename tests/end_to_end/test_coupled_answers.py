"""Coupled problems whose answers are known: published cases, and manufactured solutions."""

import re
from math import erf, pi, sqrt

import numpy as np
import pytest
from harness import CPU, EXACT, GPU, ROOT, close, meets_expectations, orders, slow

CASES = sorted((ROOT / "tests/data/coupled").glob("*.ini"))
on_each_device = pytest.mark.parametrize("device", [CPU, GPU])


# Each has a front that its grid smears, in a quantity that the expectations leave out.
WARNED = {"deep_trap": "w ", "freezing": "flux_near "}


@on_each_device
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
@pytest.mark.unsanitized
def test_a_known_case(diff1d, device, path):
    meets_expectations(
        diff1d, path, f"run.device={device['run.device']}", warning=WARNED.get(path.stem)
    )


@pytest.mark.parametrize("simd", ["baseline", "avx2"])
@pytest.mark.parametrize("name", ["column", "desorption", "steel_in_fire", "two_stiff_fields"])
@pytest.mark.unsanitized
def test_a_known_case_with_narrower_instructions(diff1d, simd, name):
    meets_expectations(diff1d, ROOT / f"tests/data/coupled/{name}.ini", env={"DIFF1D_SIMD": simd})


# What each adds to plain diffusion: the keys, then capacity du/dt - source, J and dJ/dx for U.
TERMS = {
    "reaction": ({}, "Ut", "-Ux", "-Uxx"),
    "velocity": ({"material.velocity": "3 * x - t"}, "Ut", "(3 * x - t) * U - Ux",
                 "3 * U + (3 * x - t) * Ux - Uxx"),
    "velocity of u": ({"material.velocity": "u"}, "Ut", "U^2 - Ux", "2 * U * Ux - Uxx"),
    "drift": ({"material.velocity": "-grad(v)"}, "Ut", "-Vx * U - Ux", "-Vxx * U - Vx * Ux - Uxx"),
    "cross conductivity": ({"material.conductivity": "u * v"}, "Ut", "-U * V * Ux",
                           "-(Ux * V + U * Vx) * Ux - U * V * Uxx"),
    "conductivity of the gradient": ({"material.conductivity": "1 + grad(u)^2"}, "Ut",
                                     "-Ux - Ux^3", "-Uxx - 3 * Ux^2 * Uxx"),
    "capacity": ({"material.capacity": "x * exp(u)"}, "x * exp(U) * Ut", "-Ux", "-Uxx"),
}  # fmt: skip


def manufactured(term, geometry):
    keys, storing, flux, divergence = TERMS[term]
    m = ["slab", "cylinder", "sphere"].index(geometry)
    return (
        {f"parameters.{name}": formula for name, formula in EXACT.items()}
        | {
            "parameters.J": flux,
            "parameters.exchange": "5 * (u * v - U * V)",
            "grid.geometry": geometry,
            "grid.origin": 1,
            "grid.length": 1,
            "grid.grading": 1 + m,
            "material.conductivity": 1,
            "material.source": f"{storing} + ({divergence}) + {m} * J / x - exchange",
            "material.v.diffusivity": 0.5,
            "material.v.source": f"Vt - 0.5 * (Vxx + {m} * Vx / x) + exchange",
            "material.w.source": "u * Vt + Ut * v",
            "initial.u": "2 + sin(2 * x)",
            "initial.v": "1 + x^3",
            "initial.w": "(2 + sin(2 * x)) * (1 + x^3)",
            "left.value": "2 + sin(2 - t)",
            "right.flux": at_the_right(f"U * V - ({flux})") + " - u * v",
            "left.v.flux": "-1.5 * exp(-t)",
            "right.v.value": "1 + 8 * exp(-t)",
            "time.end": 0.5,
            "time.tolerance": 1e-8,
            "output.snapshots": 1,
        }
        | keys
    )


def at_the_right(formula):
    formula = re.sub(r"[UV]\w*", lambda name: f"({EXACT[name[0]]})", formula)
    return re.sub(r"\bx\b", "2", formula)


def manufactured_errors(diff1d, settings):
    errors = []
    for points in (41, 81, 161):
        data = diff1d.solve(settings | {"grid.points": points})
        u, v = 2 + np.sin(2 * data["x"] - 0.5), 1 + data["x"] ** 3 * np.exp(-0.5)
        exact = {"u": u, "v": v, "w": u * v}
        errors.append([np.abs(data[name][-1] - exact[name]).max() for name in exact])
    return errors


@pytest.mark.parametrize("geometry", [*slow("slab", "cylinder"), "sphere"])
@pytest.mark.parametrize("term", TERMS)
@pytest.mark.unsanitized
def test_each_term_is_second_order(diff1d, term, geometry):
    close(orders(manufactured_errors(diff1d, manufactured(term, geometry))), 2, 0.2)


@pytest.mark.gpu
@pytest.mark.parametrize("term", TERMS)
def test_each_term_is_the_same_on_the_gpu(diff1d, term):
    settings = manufactured(term, "sphere") | {"grid.points": 70}
    on_cpu, on_gpu = (diff1d.solve(settings, f"run.device={name}") for name in ("cpu", "gpu"))
    for name in ("u", "v", "w", "uptake_left", "v_inflow_right"):
        close(on_gpu[name], on_cpu[name], 1e-6 * np.abs(on_cpu[name]).max())


def test_a_state_is_second_order(diff1d):
    """u = s cos(x) with s = exp(-t). The state feeds the ends, and is fed by their flux."""
    errors = []
    for points in (11, 21, 41):
        data = diff1d.solve(
            {"grid.length": 1, "grid.points": points, "material.diffusivity": 1}
            | {"initial.u": "cos(x)", "right.value": "s * cos(1)", "state.s.initial": 1}
            | {"state.s.rate": "(inflow_right + total) * 3 - s", "time.end": 1}
            | {"time.tolerance": 1e-9}
        )
        errors.append(np.abs(data["s"] - np.exp(-data["time"])).max())
    close(orders(errors), 2, 0.1)


def test_an_outflow_is_second_order(diff1d):
    """u = 2 + exp(-t) cos(pi x) is level at the outflow."""
    source = "exp(-t) * ((0.3 * pi^2 - 1) * cos(pi * x) - 2 * pi * sin(pi * x))"
    errors = []
    for points in (21, 41, 81):
        data = diff1d.solve(
            {"grid.length": 1, "grid.points": points, "material.diffusivity": 0.3}
            | {"material.velocity": 2, "initial.u": "2 + cos(pi * x)", "right.outflow": "true"}
            | {"material.source": source}
            | {"left.value": "2 + exp(-t)", "time.end": 1, "time.tolerance": 1e-8}
        )
        errors.append(np.abs(data["u"][-1] - 2 - np.cos(pi * data["x"]) / np.e).max())
        close(data["inflow_right"], -2 * data["u"][:, -1], 1e-12)
    close(orders(errors), 2, 0.1)


@pytest.mark.unsanitized
def test_latent_heat_is_second_order(diff1d):
    """The similarity solution for a melting range from 0.4 to 0.6, in which the capacity is 6."""

    def zones(ends):
        """In each zone u is linear in erf(x sqrt(capacity / 4 t)). Gives its slope at each end."""
        edges, drops, roots = [0, *ends, np.inf], [0.4, 0.2, 0.4], [1, sqrt(6), 1]
        return [
            [
                drop * root * np.exp(-((root * z) ** 2)) / (erf(root * b) - erf(root * a))
                for z in (a, b)
            ]
            for a, b, drop, root in zip(edges, edges[1:], drops, roots, strict=False)
        ]

    def mismatch(ends):
        slopes = zones(ends)
        return np.array([slopes[0][1] - slopes[1][0], slopes[1][1] - slopes[2][0]])

    ends = np.array([0.3, 0.5])
    for _ in range(20):
        jacobian = np.array([mismatch(ends + nudge) - mismatch(ends) for nudge in 1e-7 * np.eye(2)])
        ends -= 1e-7 * np.linalg.solve(jacobian.T, mismatch(ends))
    errors = []
    for points in (51, 101, 201):
        data = diff1d.solve(
            {"grid.length": 8, "grid.points": points, "material.conductivity": 1, "left.value": 1}
            | {"material.latent_heat": 1, "material.melting": "0.4, 0.6", "time.end": 1}
        )
        exact = 2 * zones(ends)[0][0] * np.sqrt(data["time"][20:] / pi)
        errors.append(np.abs(data["uptake_left"][20:] - exact).mean())
    assert np.all(orders(errors) > 1.9)


def ring(points, start, diffusivity, velocity=1):
    return {
        "grid.length": 1,
        "grid.points": points,
        "grid.periodic": "true",
        "material.diffusivity": diffusivity,
        "material.velocity": velocity,
        "initial.u": start,
        "time.end": 1,
        "output.snapshots": 20,
    }


@pytest.mark.unsanitized
def test_advection_alone_is_second_order(diff1d):
    errors = []
    for points in (100, 200, 400):
        data = diff1d.solve(ring(points, "sin(2 * pi * x)", 0))
        errors.append(np.abs(data["u"][-1] - data["u"][0]).mean())
    close(orders(errors), 2, 0.2)


@pytest.mark.parametrize("peclet", [*slow(0.5, 2), 2.5, *slow(10, 1e2, 1e4), np.inf])
@pytest.mark.parametrize("velocity", [1, -1])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"time.dt": 0.05},
        {"grid.periodic": None, "grid.grading": 3, "IN.value": 1, "OUT.outflow": "true"},
        {"grid.periodic": None, "IN.value": "t < 0.5", "OUT.value": 0},
    ],
    ids=["ring", "long steps", "outflow", "boundary layer"],
)
@pytest.mark.unsanitized
def test_advection_makes_no_new_extreme(diff1d, peclet, velocity, keys):
    inlet, outlet = ["left", "right"][::velocity]
    keys = {name.replace("IN", inlet).replace("OUT", outlet): value for name, value in keys.items()}
    data = diff1d.solve(ring(100, "abs(x - 0.4) < 0.155", 0.01 / peclet, velocity) | keys)
    close(data["u"], 0.5, 0.5 + 1e-5)
    assert peclet < 1e2 or data["max"][10] > 0.99


@on_each_device
def test_a_shock_moves_at_its_speed(diff1d, device):
    """Burgers' equation, whose step from 1 to 0 moves at 1/2."""
    keys = {"grid.periodic": None, "left.value": 1, "right.outflow": "true"}
    data = diff1d.solve(ring(201, "x < 0.2025", 0, "u / 2") | keys | device)
    close(data["u"], 0.5, 0.5 + 1e-5)
    away = np.abs(data["x"] - 0.7025) > 0.015
    close(data["u"][-1][away], data["x"][away] < 0.7, 0.01)


@on_each_device
@pytest.mark.parametrize("steps", [None, 7])
def test_an_end_is_held_only_while_it_says(diff1d, device, steps):
    """A sheet is charged, sealed, and then cooled. Fixed steps land on the changes too."""
    data = diff1d.solve(
        {"grid.length": 1, "grid.points": 201, "material.diffusivity": 1, "left.value": 1}
        | {"left.held": "t < 0.01", "left.flux": "-0.01 * (t > 8)", "time.end": 14}
        | {"time.steps": steps, "output.snapshots": 7 if steps else 14}
        | device
    )
    charge = 2 * sqrt(0.01 / pi)
    close(data["total"][1], charge, 0.01 if steps else 1e-4)
    close(data["total"][1:4], data["total"][1], 1e-14)
    close(data["total"][-1], data["total"][1] - 0.06, 1e-12)


def test_an_end_that_is_taken_hold_of_jumps(diff1d):
    data = diff1d.solve(
        {"grid.length": 1, "grid.points": 401, "material.diffusivity": 1, "right.value": 2}
        | {"right.held": "t >= 1", "time.end": 1.01, "output.times": "0.5, 1"}
    )
    close(data["max"], [0, 0, 2, 2], 0)
    close(data["uptake_right"][-1], 4 * sqrt(0.01 / pi), 1e-4)


@on_each_device
def test_a_chain_of_sixteen_fields(diff1d, device):
    """Each decays into the next at one rate, so their totals are Poisson's distribution."""
    settings = {"grid.length": 1, "grid.points": 30, "initial.c0": "2 * x", "time.end": 8}
    for n in range(16):
        settings[f"material.c{n}.source"] = f"c{n - 1} - c{n}" if n else "-c0"
        settings[f"material.c{n}.diffusivity"] = None if n % 3 else 0.1 + n
    data = diff1d.solve(settings | device)
    expected = np.exp(-data["time"])
    for n in range(16):
        close(data[f"c{n}_total"], expected, 1e-6)
        expected = expected * data["time"] / (n + 1)


def test_each_field_has_its_own_error_scale(diff1d):
    """A trap density of 1e-20 empties as a temperature near 1000 passes."""
    data = diff1d.solve(
        {"grid.length": 1, "grid.points": 5, "material.T.diffusivity": 1, "material.T.source": 10}
        | {"material.w.source": "-w * exp(T - 1000)", "initial.T": 900, "initial.w": 1e-20}
        | {"time.end": 11}
    )
    close(1e20 * data["w_mean"], np.exp(-0.1 * np.exp(10 * data["time"] - 100)), 1e-5)


@on_each_device
@pytest.mark.parametrize(
    "source, dose",
    [
        ("exp(-((t - 0.637) / 1e-5)^2) * (1 + v)", 2e-5 * sqrt(pi)),
        ("exp(-((x - 0.337) / 1e-4)^2) * v", 1e-4 * sqrt(pi)),
        ("exp(-((clock - 0.637) / 1e-4)^2)", 1e-4 * sqrt(pi)),
        ("abs(ramp - 0.637) < 1e-4", 2e-4),
    ],
    ids=["pulse", "narrow in x", "window in a state", "window in a field"],
)
def test_a_narrow_source_is_not_missed(diff1d, device, source, dose):
    settings = {"grid.length": 1, "grid.points": 11, "material.diffusivity": 1, "initial.v": 1}
    settings |= {"material.v.source": 0, "material.ramp.source": 1, "state.clock.rate": 1}
    settings |= {"material.source": source, "time.end": 1, "output.snapshots": 1}
    close(diff1d.solve(settings | device)["total"][-1], dose, 1e-3 * dose)


def rod(points, **keys):
    settings = {"grid.length": 1, "grid.points": points, "material.diffusivity": 1}
    return settings | {name.replace("__", "."): value for name, value in keys.items()}


@on_each_device
@pytest.mark.parametrize(
    "rate, keys",
    [(1e8, {}), (1e14, {}), (1e6, {"time.tolerance": 1e-3}), (1e8, {"time.dt": 0.1})],
)
@pytest.mark.unsanitized
def test_a_fast_trap_does_not_overfill(diff1d, device, rate, keys):
    """A stage is also solved by w > 10 with u < 0. The value is from Neumann's solution."""
    trap = rod(101, parameters__r=f"{rate} * u * (10 - w)", left__value=1, time__end=3)
    data = diff1d.solve(trap | {"material.source": "-r", "material.w.source": "r"} | keys | device)
    close(data["w"], 5, 5.1)
    close(data["uptake_left"][-1], 8.0, 2e-3)


@pytest.mark.parametrize("rate", [1e10, 1e14])
def test_a_fast_reaction_keeps_its_two_sides_apart(diff1d, rate):
    data = diff1d.solve(
        rod(200, parameters__r=f"{rate} * u * b", material__source="-r", material__b__source="-r")
        | {"material.b.diffusivity": 1, "initial.u": "x < 0.5", "initial.b": "(x > 0.5) / 2"}
        | {"time.end": 0.005}
    )
    excess = np.array([0.25 - 0.75 * erf((x - 0.5) / sqrt(0.02)) for x in data["x"]])
    close(data["u"][-1], np.maximum(excess, 0), 3e-4)
    close(data["b"][-1], np.maximum(-excess, 0), 3e-4)


@pytest.mark.parametrize("half", [1e-3, 1e-9])
def test_a_fixed_step_does_not_leap_over_a_pole(diff1d, half):
    """Monod's growth, which must stop when the substrate runs out."""
    data = diff1d.solve(
        rod(3, parameters__r=f"u / ({half} + u) * w", material__source="-r", initial__u=1)
        | {"material.w.source": "r / 2", "initial.w": 0.01, "time.end": 20, "time.dt": 0.1}
    )
    close(data["w"][-1], 0.51, 1e-6)


def test_a_fixed_step_finds_when_a_state_holds_an_end(diff1d):
    data = diff1d.solve(
        rod(101, left__value=1, left__held="abs(T - 637.5) < 0.005", time__end=1000, time__dt=10)
        | {"state.T.initial": 300, "state.T.rate": 1}
    )
    close(data["total"][-1], 2 * sqrt(0.01 / pi), 2e-3)


@pytest.mark.parametrize("source, gained", [("1", 300), ("1 + sin(t / 3)", 303 - 3 * np.cos(100))])
@pytest.mark.parametrize(
    "keys",
    [
        {"material.latent_heat": 100, "material.melting": "37.3, 37.3001"},
        {"material.capacity": "1 + 1e4 * exp(-((u - 37.3) / 0.01)^2) / sqrt(pi)"},
    ],
    ids=["latent heat", "peak"],
)
def test_errors_do_not_hide_in_the_melting_range(diff1d, keys, source, gained):
    body = rod(3, material__diffusivity=None, material__conductivity=1, material__source=source)
    data = diff1d.solve(body | keys | {"time.end": 300, "output.snapshots": 1})
    close(data["u"][-1], gained - 100, 3e-3)


def chamber(side, start, root="sqrt({})"):
    """By Sieverts' law."""
    return {
        f"state.{side}_p.initial": start,
        f"state.{side}_p.rate": f"-4 * inflow_{side}",
        f"{side}.value": root.format(f"{side}_p"),
    }


@on_each_device
@pytest.mark.parametrize(
    "keys, pressure",
    [
        (chamber("left", 6) | chamber("right", 0), 1),
        (chamber("left", 6) | chamber("right", 1e-9, "sqrt(max(0, {}))"), 1),
        (chamber("left", 0, "(4 * {})^0.5 / 2") | {"initial.u": 3}, 4),
        (chamber("left", 1e-3) | {"right.value": 0}, 0),
        (chamber("left", 1, "10 * sqrt({})") | {"right.value": 0, "time.dt": 0.1}, 0),
        (
            chamber("left", 0)
            | {"right.value": 1, "state.left_p.rate": "-inflow_left - 90 * left_p"},
            0.01,
        ),
        (
            chamber("left", 0, "{}^0.3")
            | {"state.left_p.rate": "2 * (abs(t - 2) < 0.5) - inflow_left"},
            1,
        ),
    ],
    ids=[
        "empty downstream",
        "nearly empty",
        "outgassing",
        "getter",
        "fixed steps",
        "pumped",
        "filled later",
    ],
)
def test_a_chamber_may_be_empty(diff1d, device, keys, pressure):
    data = diff1d.solve(rod(51, time__end=50) | keys | device)
    close(data["left_p"][-1], pressure, 1e-6)


def test_a_root_of_a_state_that_truly_turns_negative_is_an_error(diff1d):
    settings = rod(5, time__end=2) | chamber("left", 1) | {"state.left_p.rate": -1}
    assert "t = 1" in diff1d.call("run", diff1d.write(settings), status=1)


@pytest.mark.parametrize("keys", [{}, {"left.value": "t > 1"}, {"left.held": "t > 1"}])
def test_a_state_can_count_from_zero(diff1d, keys):
    data = diff1d.solve(rod(21, left__value=1, state__s__rate="inflow_left", time__end=3) | keys)
    close(data["s"], data["uptake_left"], 1e-13)
    assert data["s"][-1] > 0.9


@pytest.mark.parametrize(
    "keys, name, value",
    [
        ({"left.flux": "T > 637"}, "total", 663),
        ({"material.source": "max(0, T - 637)"}, "total", 663**2 / 2),
        ({"material.source": 1, "state.dose.rate": "mean > 337"}, "dose", 663),
        ({"material.source": 1, "material.w.source": "max(0, u - 337)^2"}, "w_mean", 663**3 / 3),
    ],
)
def test_a_threshold_can_start_what_is_exactly_zero(diff1d, keys, name, value):
    clock = rod(5, state__T__initial=300, state__T__rate=1, time__end=1000, output__snapshots=2)
    close(diff1d.solve(clock | keys)[name][-1], value, 1e-5 * value)


@on_each_device
def test_a_profile_has_the_mean_that_integrating_the_source_gives(diff1d, device):
    """Under max(), the source is not linear in its narrow part, so the kernel integrates it."""
    source = "exp(-((x - 0.337) / 0.01)^2) * (3 - u) + w * (x < 0.61)"
    settings = rod(11, grid__geometry="sphere", material__w__source="u", time__end=1) | device
    data = diff1d.solve(settings | {"material.source": source})
    close(data["u"], diff1d.solve(settings | {"material.source": f"max(-1, {source})"})["u"], 1e-7)
    assert data["mean"][-1] > 0.01


@on_each_device
@pytest.mark.parametrize("dt", [1e-3, 0.1])
def test_a_fixed_step_does_not_take_a_reactant_through_zero(diff1d, device, dt):
    """A + 2 B, whose rate is as large below 0 as above."""
    data = diff1d.solve(
        rod(5, parameters__r="1e8 * u * v^2", material__source="-r", material__v__source="-2 * r")
        | {"initial.u": 1, "initial.v": 1.5, "time.end": 1, "time.dt": dt}
        | device
    )
    close(data["u"][-1], 0.25, 1e-6)


@pytest.mark.parametrize(
    "keys",
    [
        {"material.w.source": "c > 0.9999", "state.c.rate": "cos(t)"},
        {"material.w.source": "u > 0.9999", "material.source": "cos(t)"},
        {"material.w.source": 0, "material.source": "cos(t)", "state.s.rate": "mean > 0.9999"},
    ],
    ids=["state", "field", "series"],
)
def test_a_threshold_just_below_a_peak_is_found(diff1d, keys):
    data = diff1d.solve(rod(5, time__end=4, output__snapshots=3) | keys)
    close(data.get("s", data["w_mean"])[-1], 2 * np.arccos(0.9999), 5e-4)


def test_what_is_exactly_zero_does_not_shorten_the_steps(diff1d):
    settings = rod(5, material__source="100 * u * (1 - u)", state__a__rate="100 * a * (1 - a)")
    data = diff1d.solve(settings | {"material.v.source": "1 - v", "time.end": 1e7})
    close([data["max"][-1], data["a"][-1], data["v_mean"][-1]], [0, 0, 1], 1e-9)
