"""One field and many take the same steps, which an independent plain solver confirms."""

import numpy as np
import pytest
from harness import CPU, GPU, ROOT, close, meets_expectations, same_rows, slow
from test_coupled_properties import FIELDS, random_problem

ROD = {"grid.length": 1, "grid.points": 101, "material.diffusivity": 1, "time.method": "implicit"}


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("idle", [[], ["material.v.diffusivity=1"]], ids=["alone", "idle field"])
def test_long_steps_do_not_end_on_an_unstable_root(diff1d, device, idle):
    path = ROOT / "tests/data/hard/fast_growth_long_steps.ini"
    meets_expectations(diff1d, path, f"run.device={device['run.device']}", *idle)


@pytest.mark.parametrize("seed", [0, *slow(*range(1, 8))])
def test_a_coupled_problem_agrees_with_the_reference(diff1d, seed):
    settings = random_problem(seed) | {"time.tolerance": 1e-7, "run.verify": "false"}
    plain = diff1d.solve(settings, "run.device=reference")
    tuned = diff1d.solve(settings, "run.device=cpu")
    assert plain["device"] == "reference"
    for name in (*FIELDS, "bath", "uptake_right"):
        close(tuned[name], plain[name], 2e-5)


@pytest.mark.unsanitized
def test_a_long_coupled_problem_has_the_same_bits_on_any_threads(diff1d):
    settings = ROD | {"grid.points": 20001, "material.source": "v - u^2", "left.value": "bath"}
    settings |= {"material.v.diffusivity": 0.1, "material.v.source": "u^2 - v"}
    settings |= {"state.bath.initial": 1, "state.bath.rate": "-inflow_left - mean"}
    settings |= {"time.end": 0.1, "time.steps": 10, "run.verify": "false", "run.device": "cpu"}
    same_rows(diff1d.solve(settings, "run.threads=3"), diff1d.solve(settings, "run.threads=1"))


def test_the_steps_ignore_the_snapshots(diff1d):
    driven = ROD | {"left.value": "sin(9 * t)", "material.diffusivity": "exp(u)", "time.end": 1}
    driven |= {"initial.u": "x", "probes.p": 0.3}
    diff1d.solve(driven, "output.snapshots=10")
    few_steps = diff1d.steps()
    many = diff1d.solve(driven, "output.snapshots=1000")
    assert diff1d.steps() < 1.1 * few_steps
    exact = diff1d.solve(driven, "output.snapshots=1000", "time.tolerance=1e-11")
    close(many["u"], exact["u"], 1e-5)
    close(many["flux_p"][1:], exact["flux_p"][1:], 1e-4 * np.ptp(exact["flux_p"]))
    close(many["total"] - many["uptake_left"], 0.5, 1e-13)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("end", [1e16, 1e24, 1e40])
def test_the_total_is_kept_however_long_the_steps_are(diff1d, device, end):
    settings = ROD | device | {"time.end": end, "output.snapshots": 1, "run.verify": "false"}
    barrier = {"material.diffusivity": "if(abs(x - 0.5) < 0.1, 1e-22, 1)", "initial.u": "x"}
    close(diff1d.solve(settings | barrier)["total"], 0.5, 1e-12)
    close(diff1d.solve(settings | {"left.flux": 1})["total"][-1] / end, 1, 1e-12)


@pytest.mark.parametrize("idle", [{}, {"material.v.diffusivity": 1}], ids=["alone", "idle field"])
def test_a_strong_singularity_at_the_start(diff1d, idle):
    data = diff1d.solve(ROD | idle | {"material.source": "0.1 * t^-0.9", "time.end": 1})
    close(data["total"][-1], 1, 1e-4)
