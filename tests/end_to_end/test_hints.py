"""Messages that lead to the right key, and warnings about keys that do nothing."""

import numpy as np
import pytest
from harness import CPU, GPU, SLAB, close

ROD = {"grid.length": 1, "grid.points": 51, "material.diffusivity": 1, "time.end": 0.1}
ROD |= {"initial.u": "cos(pi * x)"}


@pytest.mark.parametrize(
    "key, value, told, not_told",
    [
        ("material.diffusivity", "1 + T", "'u'", "'t'"),
        ("material.diffusivity", "1 + C", "'u'", "cos"),
        ("material.source", "time", "'t'", "'u'"),
        ("grid.nx", 5, "'points'", "'dx'"),
        ("time.nt", 5, "'steps'", "'dt'"),
        ("grid.dy", 5, "--help", "'dx'"),
        ("material.alpha", 1, "'diffusivity'", "--help"),
        ("material.D", 1, "'diffusivity'", "--help"),
        ("material.k", 1, "'conductivity'", "--help"),
        ("left.alpha", 1, "'h'", "diffusivity"),
        ("material.density", 1, "'capacity'", "--help"),
        ("left.temperature", 1, "'value'", "--help"),
        ("initial.temperature", 1, "'u'", "--help"),
        ("left.u", 1, "'value'", "[initial]"),
        ("initial.value", 1, "'u'", "[left]"),
        ("time.stop", 1, "'end', a time, or 'until'", "steps"),
        ("time.ned", 1, "'end'", "--help"),
        ("left.value", "ln(2)", "'log'", "table"),
        ("left.value", "pow(2, 3)", "'^'", "table"),
        ("left.value", "cot(2)", "1 / tan", "'cos'"),
        ("left.value", "t > 1 and t < 2", "'&&'", "units"),
        ("left.value", "if(t > 1 or t < 2, 1, 0)", "'||'", "units"),
        ("left.value", "t > 1 ? 1 : 0", "if(condition", "expected"),
        ("output.times", "[0.01, 0.02]", "drop the brackets", "expected"),
    ],
)
def test_hints_go_by_meaning(diff1d, key, value, told, not_told):
    message = diff1d.call(diff1d.write(ROD | {key: value}), status=2)
    assert told in message and not_told not in message


def test_a_parameter_in_another_case_comes_before_a_hint(diff1d):
    settings = ROD | {"parameters.C": 1, "material.diffusivity": "c"}
    assert "Did you mean 'C'" in diff1d.call(diff1d.write(settings), status=2)


FUNCTIONS = {
    "asin(A / 3)": lambda a: np.arcsin(a / 3),
    "acos(A / 3)": lambda a: np.arccos(a / 3),
    "atan(A)": np.arctan,
    "asinh(A)": np.arcsinh,
    "acosh(A + 4)": lambda a: np.arccosh(a + 4),
    "atanh(A / 3)": lambda a: np.arctanh(a / 3),
    "sign(A)": np.sign,
    "ceil(A)": np.ceil,
    "round(A)": lambda a: np.trunc(a + np.copysign(0.5, a)),
    "log2(A + 3)": lambda a: np.log2(a + 3),
    "hypot(A, 2)": lambda a: np.hypot(a, 2),
    "atan2(A, 1) + 2 * atan2(A, -1) + 4 * atan2(A, 0)": lambda a: sum(
        weight * np.arctan2(a, x) for weight, x in [(1, 1), (2, -1), (4, 0)]
    ),
}


@pytest.mark.parametrize("text", FUNCTIONS)
def test_functions(diff1d, text):
    grid = {"grid.origin": -2.5, "grid.dx": 0.25, "grid.points": 21, "time.dt": 1e-3}
    data = diff1d.solve(SLAB | grid | {"initial.u": text.replace("A", "x")})
    close(data["u"][0], FUNCTIONS[text](data["x"]), 1e-14)


@pytest.mark.parametrize("device", [CPU, GPU])
def test_inverse_functions_of_u(diff1d, device):
    """Each term equals u, so this is a decay at the rate 5."""
    terms = "tan(atan(u)) + sin(asin(u)) + cos(acos(u)) + sinh(asinh(u)) + tanh(atanh(u))"
    source = {"material.source": f"-({terms}) + cosh(acosh(u + 2)) - (u + 2)"}
    data = diff1d.solve(ROD | device | source | {"initial.u": "0.9"})
    close(data["mean"], 0.9 * np.exp(-5 * data["time"]), 1e-5)


LAYERS = {"grid.length": None, "grid.points": None, "grid.dx": 0.02, "layer.a.thickness": 0.5}
LAYERS |= {"layer.b.thickness": 0.5, "layer.a.partition": 3}


@pytest.mark.parametrize(
    "more, warning",
    [
        ({"time.method": "explicit", "time.tolerance": 1e-8}, "time.tolerance has no effect"),
        ({"time.method": "exponential", "time.tolerance": 1e-6}, "time.tolerance has no effect"),
        ({"time.method": "implicit", "time.tolerance": 1e-8}, None),
        ({"time.method": "exponential"}, None),
        (LAYERS | {"layer.b.partition": 3}, "layer.a.partition has no effect"),
        (LAYERS | {"layer.b.thickness": None}, "layer.a.partition has no effect"),
        (LAYERS | {"layer.b.partition": 3, "layer.b.resistance": 1}, None),
        (LAYERS, None),
    ],
)
def test_keys_with_no_effect(diff1d, more, warning):
    data = diff1d.solve(ROD | more)
    assert warning in diff1d.messages if warning else "no effect" not in diff1d.messages
    if not warning:
        diff1d.solve(data["config"])
        assert "no effect" not in diff1d.messages


@pytest.mark.parametrize(
    "key, value",
    [
        ("left.flux", "if(e, 1, 0)"),
        ("left.flux", "!alias"),
        ("events.later", "e"),
        ("events.later", "e && t > 1"),
        ("events.later", "t > 1 || e"),
        ("right.held", "e"),
    ],
)
def test_an_event_is_no_condition(diff1d, key, value):
    settings = ROD | {"events.e": "t > 0.05", "parameters.alias": "e", "right.value": 0}
    assert "t >= NAME" in diff1d.call(diff1d.write(settings | {key: value}), status=2)
