"""A brief pulse or a narrow peak in a storage, a capacity or a joint, while nothing else keeps the
steps short."""

import numpy as np
import pytest
from harness import CPU, GPU, close

WIDTH = 1e-3
AREA = WIDTH * np.sqrt(np.pi)
TOP, END = 0.537, 0.55


def pulse(of="t"):
    return f"exp(-(({of} - {TOP}) / {WIDTH})^2)"


# The bodies conduct so well that u is even in each layer.
BODY = {"grid.length": 1, "material.conductivity": 1e7, "initial.u": 1}
LAYERS = {"layer.a.thickness": 1, "layer.b.thickness": 1, "material.conductivity": 1e7}
LAYERS |= {"initial.u": 1}

# The keys, and u near the right end at the top of the pulse and afterwards.
CASES = {
    "storage": (BODY | {"material.storage": f"(1 - 0.8 * {pulse()}) * u"}, [5, 1]),
    "curved storage": (BODY | {"material.storage": f"(1 - 0.8 * {pulse()}) * (u + u^3)"}, [2, 1]),
    "storage of a state": (
        BODY | {"material.storage": f"(1 - 0.8 * {pulse('c')}) * u", "state.c.rate": 1},
        [5, 1],
    ),
    "storage of a field": (
        BODY | {"material.storage": f"(1 - 0.8 * {pulse('c')}) * u", "material.c.source": 1},
        [5, 1],
    ),
    "capacity": (
        BODY | {"material.capacity": f"1 / (1 + 100 * {pulse()})", "material.source": 1},
        [1 + TOP + 50 * AREA, 1 + END + 100 * AREA],
    ),
    "peak of a capacity in u": (
        BODY
        | {"material.capacity": f"(1 + t) * (1 + 100 * {pulse('u')})", "initial.u": 0}
        | {"material.source": "2 * (1 + t)"},
        [2 * TOP - 100 * AREA, 2 * END - 100 * AREA],
    ),
    "source beside a storage": (
        BODY | {"material.storage": "u^2", "material.source": f"10 * {pulse()}"},
        np.sqrt([1 + 5 * AREA, 1 + 10 * AREA]),
    ),
    "partition ahead": (LAYERS | {"layer.b.partition": f"1 + 2 * {pulse()}"}, [1.5, 1]),
    "partition behind": (LAYERS | {"layer.a.partition": f"1 + 2 * {pulse()}"}, [0.5, 1]),
    "partition on a ring": (
        LAYERS | {"layer.a.partition": f"1 + 2 * {pulse()}", "grid.periodic": "true"},
        [0.5, 1],
    ),
    "potential": (
        LAYERS | {"layer.a.potential": "u^2", "layer.b.potential": f"u^2 / (1 + 8 * {pulse()})"},
        [1.5, 1],
    ),
    "front": (
        LAYERS | {"layer.a.initial": 2, "layer.b.front": f"2, 1 - 0.5 * {pulse()}"},
        [0.5, 1],
    ),
}

# One case for each branch of the search for pulses: a storage, a capacity and a joint.
ON_THE_GPU = ["curved storage", "capacity", "partition ahead"]


def check(diff1d, name, settings):
    keys, expected = CASES[name]
    data = diff1d.solve(keys | {"time.end": END, "output.times": f"{TOP}, {END}"} | settings)
    close(data["u"][-2:, -2], expected, 3e-4)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.unsanitized
def test_default_settings_meet_it(diff1d, name):
    check(diff1d, name, {})


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("name", CASES)
def test_a_given_grid_meets_it(diff1d, name, device):
    check(diff1d, name, {"grid.dx": 0.1, "run.device": device, "run.verify": "false"})


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("name", ON_THE_GPU)
def test_elements_meet_it(diff1d, name, device):
    check(diff1d, name, {"grid.dx": 0.125, "grid.degree": 4, "run.verify": "false"} | device)
