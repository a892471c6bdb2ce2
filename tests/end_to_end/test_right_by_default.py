"""Problems whose hard part is easy to miss, and sharp fronts: right with default settings."""

import re

import numpy as np
import pytest
from harness import CPU, GPU, ROOT, close, meets_expectations

SUBTLE = ROOT / "tests/data/subtle"
FRONTS = ROOT / "tests/data/fronts"

# In these the config itself makes the right answer impossible.
WARNED = {
    "early_flux": r"has spread only.*Raise grid\.points",
    "growing_film": r"material\.diffusivity has a jump that moves.*Raise grid\.points",
    "long_grid_long_steps": r"time steps are too long.*Lower time\.dt",
    "many_periods": r"grid is too coarse.*Raise grid\.points",
    "steady_offset": r"grid is too coarse.*Raise grid\.points",
    "table_never_in_range": r"runs from 5000 to 45000 but is read only from 0\.3 to 0\.7",
}
RIGHT = [path for path in sorted(SUBTLE.glob("*.ini")) if path.stem not in WARNED]
RIGHT += sorted(FRONTS.glob("*.ini"))
ON_GPU = ["regrowth", "flux_over_barrier", "peak_in_capacity", "early_dose", "dry_front"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("path", RIGHT, ids=lambda path: path.stem)
def test_it_is_right_with_no_warning(diff1d, path):
    meets_expectations(diff1d, path)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("name", ON_GPU)
def test_on_each_device(diff1d, name, device):
    path = next(path for path in RIGHT if path.stem == name)
    meets_expectations(diff1d, path, f"run.device={device['run.device']}")


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", WARNED)
def test_it_names_the_cause(diff1d, name):
    messages = diff1d.call("run", SUBTLE / f"{name}.ini", "-o", diff1d.result)
    found = re.findall(r"warning: (.*)", messages)
    assert [bool(re.search(WARNED[name], text)) for text in found] == [True]


def test_a_table_that_is_read_in_part_or_held_on_purpose_gives_no_warning(diff1d):
    path = SUBTLE / "table_never_in_range.ini"
    for change in ["material.diffusivity=D(10000 * u)", "table.D.beyond=hold"]:
        assert "warning" not in diff1d.call("run", path, "-f", "-o", diff1d.result, change)


def test_a_long_table_of_steps_with_a_snapshot_on_its_jump(diff1d):
    (diff1d.folder / "set.csv").write_text(
        "s,set\n" + "".join(f"{t},{int(t >= 5000)}\n" for t in range(6001))
    )
    settings = {"table.set.file": "set.csv", "table.set.interpolation": "step", "grid.length": 1}
    settings |= {"material.diffusivity": 1e-4, "right.value": "set(t)", "time.end": 6000}
    k = np.pi * (np.arange(20) + 0.5)
    mean = 1 - np.sum(2 / k**2 * np.exp(-0.1 * k**2))
    close(diff1d.solve(settings | {"output.times": 5000})["mean"][-1], mean, 1e-4)
    assert "warning" not in diff1d.messages


@pytest.mark.parametrize("method", ["exponential", "implicit"])
@pytest.mark.parametrize("points", [None, 11])
def test_nothing_enters_a_layer_with_no_diffusivity(diff1d, method, points):
    settings = {"left.value": 1, "right.value": 1, "time.end": 30, "time.method": method}
    for name, diffusivity in [("a", 1), ("b", 0), ("c", 2)]:
        own = {"thickness": 1, "diffusivity": diffusivity, "points": points}
        settings |= {f"layer.{name}.{key}": value for key, value in own.items()}
    close(diff1d.solve(settings | {"layer.b.initial": 0.25})["total"][-1], 2.25, 1e-4)
    assert "warning" not in diff1d.messages


@pytest.mark.parametrize("geometry, power", [("slab", 1), ("sphere", 3)])
@pytest.mark.parametrize("place", [0.5, 0.537])
def test_an_averaged_start_has_the_right_enthalpy(diff1d, geometry, power, place):
    settings = {"grid.length": 1, "grid.points": 11, "grid.geometry": geometry}
    settings |= {"material.conductivity": 1, "material.latent_heat": 80}
    settings |= {"material.melting": "-0.1, 0", "time.method": "steady"}
    settings |= {"initial.u": f"if(x < {place}, -10, 120)", "initial.average": "true"}
    ice = place**power
    close(diff1d.solve(settings)["mean"], -90 * ice + 120 * (1 - ice), 1e-3)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("points", [None, 101, 201])
def test_snapshots_ahead_of_a_front_stay_where_the_capacity_is_defined(diff1d, device, points):
    settings = {"grid.length": 1, "grid.points": points, "left.value": 1, "time.end": 0.2}
    settings |= {"material.conductivity": 1} | device
    data = diff1d.solve(settings | {"material.capacity": "(u + 1e-12)^-0.3"})
    close(data["total"], data["uptake_left"], 1e-9)
    stored = diff1d.solve(settings | {"material.storage": "u^0.7 / 0.7"})
    close(data["mean"], stored["mean"], 1e-3)


@pytest.mark.parametrize("start", ["x < 0.5", "x <= 0.5", "10 * (x == 0.5)"])
def test_a_start_that_jumps_at_an_interface(diff1d, start):
    settings = {"layer.a.thickness": 0.5, "layer.b.thickness": 0.5, "layer.b.partition": 5}
    settings |= {"grid.dx": 0.05, "material.diffusivity": 1, "time.end": 1e-3}
    close(diff1d.solve(settings | {"initial.u": start})["total"], 0.5, 1e-12)


def test_a_boundary_layer_at_a_high_peclet_number(diff1d):
    settings = {"grid.length": 1, "material.diffusivity": 1e-7, "material.velocity": 1}
    settings |= {"left.value": 0, "right.value": 1, "time.method": "steady"}
    data = diff1d.solve(settings)
    close(data["u"][0], np.exp(1e7 * (data["x"] - 1)), 2e-4)
    close(data["total"] / 1e-7, 1, 1e-2)
    assert "warning" not in diff1d.messages


@pytest.mark.parametrize("contrast", [1e-10, 1e-16, 1e-22])
def test_a_nearly_closed_barrier_on_a_chosen_grid(diff1d, contrast):
    settings = {"grid.length": 1, "material.diffusivity": f"if(abs(x - 0.5) < 0.1, {contrast}, 1)"}
    close(diff1d.solve(settings | {"initial.u": "x", "time.method": "steady"})["u"], 0.5, 1e-6)


def test_fields_that_feed_each_other_grow_back_on_time(diff1d):
    """The infectious fall to 1e-26 of their start, and then grow at a rate of 1."""
    settings = {"grid.length": 1, "initial.I": 0.01, "time.end": 80, "output.times": "60, 80"}
    settings |= {"material.E.diffusivity": 0.01, "material.I.diffusivity": 0.01}
    settings |= {"material.E.source": "4 * (t > 60) * I - E", "material.I.source": "E - I"}
    data = diff1d.solve(settings | {"material.R.source": "I"})
    close(data["I_mean"][-1] / (0.005 * np.exp(-40)), 1, 5e-3)


def test_a_step_crosses_many_points_of_a_melting_front(diff1d):
    text = (FRONTS / "melting.ini").read_text()
    data = diff1d.solve(text, "grid.points=1601", "time.steps=100", "run.verify=false")
    close(data["uptake_left"][-1], 6.1392e6, 6e3)
    assert diff1d.steps() < 120  # The front passes over 900 points.


NARROW_MEMBER = {
    "sweep.a": "linspace(0, 1, 201)",
    "parameters.w": "0.15 - 0.147 * exp(-((a - 0.365) / 0.002)^2)",
    "grid.length": 1,
    "material.diffusivity": 1e-6,
    "initial.u": "exp(-((x - 0.503) / w)^2)",
    "time.end": 1,
    "output.snapshots": 4,
    "output.keep": "max",
}


def test_a_chosen_grid_suits_a_member_that_is_extreme_only_in_a_derived_number(diff1d):
    data = diff1d.solve(NARROW_MEMBER)
    width = 0.15 - 0.147 * np.exp(-(((data["a"] - 0.365) / 0.002) ** 2))
    close(data["max"][-1], width / np.sqrt(width**2 + 4e-6), 1e-4)
    assert "warning" not in diff1d.messages


def test_on_a_given_grid_that_member_is_named(diff1d):
    diff1d.solve(NARROW_MEMBER | {"grid.points": 101})
    assert re.search(r"warning: .*\nThis is member 73,", diff1d.messages)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "change",
    [
        {"time.method": "exponential"},
        {"time.method": "explicit", "time.dt": 1e-3},
        {"time.method": "implicit"},
        {"grid.degree": 4, "grid.points": 49},
    ],
    ids=["exponential", "explicit", "implicit", "elements"],
)
def test_a_member_that_only_its_solution_shows_to_be_hard_is_named(diff1d, change, device):
    """No number is extreme in member 73, and no field is stored."""
    settings = NARROW_MEMBER | {"grid.points": 101, "parameters.w": None} | change | device
    width = "0.15 - 0.144 * exp(-((a - 0.365 + (x - 0.503) / 999) / 0.002)^2)"
    settings["initial.u"] = f"exp(-((x - 0.503) / ({width}))^2)"
    diff1d.solve(settings)
    assert re.search(r"warning: .*\nThis is member 73,", diff1d.messages)


def test_many_members_get_a_grid_and_steps_that_only_just_suffice(diff1d):
    text = (ROOT / "tests/data/sweeps/desorption.ini").read_text()
    flux = diff1d.solve(text, "sweep.E1=linspace(0.9, 1.1, 64)")["inflow_left"][:, ::21]
    assert "of 49 points" in diff1d.messages and "warning" not in diff1d.messages
    fine = diff1d.solve(text, "sweep.E1=linspace(0.9, 1.1, 4)", "grid.tolerance=1e-6")
    size = np.abs(fine["inflow_left"]).max(axis=0)
    close(flux / size, fine["inflow_left"] / size, 1e-4)


@pytest.mark.parametrize("degree", [None, 1])
def test_an_event_that_the_first_cell_would_meet_at_once(diff1d, degree):
    settings = {"grid.length": 1, "grid.degree": degree, "material.diffusivity": 1, "left.value": 1}
    settings |= {"events.dosed": "uptake_left > 1e-4", "events.cold": "mean < 0.5", "time.end": 1e6}
    data = diff1d.solve(settings)
    close(data["dosed"] / (np.pi / 4 * 1e-8), 1, 2e-4)
    assert data["cold"] == 0 and "warning" not in diff1d.messages
