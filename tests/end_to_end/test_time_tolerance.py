"""The error of chosen implicit steps follows time.tolerance."""

import numpy as np
import pytest
from harness import CPU, GPU, close


def chosen(length=1, **keys):
    settings = {"grid.points": 101, "grid.length": length, "material.diffusivity": 1}
    settings |= {"time.method": "implicit", "time.end": 1, "output.snapshots": 4}
    return settings | {name.replace("_", ".", 1): value for name, value in keys.items()}


PROBLEMS = {
    "linear": chosen(3, left_value=1),
    "uptake": chosen(3, left_value=1, material_diffusivity="exp(2 * u)"),
    "porous": chosen(5, initial_u="max(0, 1 - x^2)", material_diffusivity="2 * u"),
    "wave": chosen(30, initial_u="1 / (1 + exp(x - 5))", material_source="u - u^2", time_end=8),
    "driven": chosen(left_h=20, left_ambient="sin(20 * t)"),
    "switched": chosen(left_flux="mod(t, 0.3) < 0.1", right_value="abs(t - 0.4)"),
    "radiating": chosen(initial_u=1, right_flux="3^4 - u^4", time_end=0.1),
    "ignition": chosen(material_source="3 * exp(u / (1 + 0.2 * u))", right_value=0),
}


# Of the error, over the range of u and tolerance^(3/4). Two problems amplify every early error: a
# wave keeps its lag, and an ignition its delay. The bounds are about twice the worst of each kind.
BOUND, AMPLIFIED_BOUND = 0.1, 1.2


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_error_falls_with_the_tolerance(diff1d, name):
    """The largest in any profile, against the same grid solved tightly. It is the sum of the steps'
    errors, whose number grows as tolerance^(-1/4), so it falls as tolerance^(3/4)."""
    bound = AMPLIFIED_BOUND if name in ("wave", "ignition") else BOUND
    exact = diff1d.solve(PROBLEMS[name], "time.tolerance=1e-12")["u"]
    for tolerance in (1e-3, 1e-4, 1e-6, 1e-8):
        u = diff1d.solve(PROBLEMS[name], f"time.tolerance={tolerance}")["u"]
        close(u, exact, bound * tolerance**0.75 * np.ptp(exact))


@pytest.mark.parametrize("device", [CPU, GPU, {"run.device": "reference"}], ids=str)
@pytest.mark.parametrize(
    "source, end, inverse",
    [
        ("u^2", 0.9, lambda u: 1 - 1 / u),
        ("u^3", 0.45, lambda u: (1 - u**-2) / 2),
        ("exp(u - 1)", 0.9, lambda u: 1 - np.exp(1 - u)),
        ("u", 3, np.log),
    ],
)
def test_growth_keeps_its_time_between_the_steps(diff1d, device, source, end, inverse):
    """The embedded estimate alone vanishes for some length of step, whatever the tolerance."""
    problem = chosen(initial_u=1, material_source=source, time_end=end, output_snapshots=50)
    for tolerance in (1e-5, 1e-6, 1e-7):
        data = diff1d.solve(problem | device | {"grid.points": 5, "time.tolerance": tolerance})
        close(inverse(data["max"]), data["time"], 10 * tolerance * end)
