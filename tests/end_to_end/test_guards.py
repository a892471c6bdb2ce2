"""Faults that would otherwise pass as results. A sweep is guarded as each member is alone."""

import resource

import numpy as np
import pytest
from harness import SLAB, close, read

DEVICES = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]
SINGLE_AND_SWEEP = [{"parameters.a": 1}, {"sweep.a": "1, 2"}]
PLAIN = {"grid.points": 101, "grid.dx": 1, "material.diffusivity": 1, "time.dt": 0.2}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("members", [*SINGLE_AND_SWEEP, {"sweep.a": "1e6, 1"}])
def test_a_field_that_freezes_in_single_precision_is_reported(diff1d, device, members):
    settings = PLAIN | members | {"initial.u": 300, "material.source": "a * 1e-6"}
    settings |= {"time.steps": 100000, "run.device": device}
    diff1d.solve(settings, "run.precision=single")
    assert "warning" in diff1d.messages and "precision" in diff1d.messages
    diff1d.solve(settings)
    assert "warning" not in diff1d.messages


@pytest.mark.parametrize("members", [*SINGLE_AND_SWEEP, {"sweep.a": "1e50, 1"}])
def test_values_too_small_to_store_are_reported(diff1d, members):
    settings = PLAIN | members | {"initial.u": "a * 1e-50", "time.steps": 10}
    diff1d.solve(settings, "output.precision=single")
    assert "warning" in diff1d.messages and "output.precision" in diff1d.messages


@pytest.mark.parametrize("device", DEVICES)
def test_a_sum_that_overflows_is_no_result(diff1d, device):
    settings = PLAIN | {"initial.u": "a", "time.steps": 10, "run.device": device}
    message = diff1d.call("run", diff1d.write(settings | {"parameters.a": 1e307}), status=1)
    assert "too large for double precision" in message and not diff1d.result.exists()
    diff1d.call("run", diff1d.write(settings | {"sweep.a": "1, 1e307"}), "--force", status=1)
    data = read(diff1d.result)
    assert data["status"].tolist() == [0, 1]
    assert np.all(data["mean"][:, 0] == 1) and np.isnan(data["mean"][:, 1]).all()


@pytest.mark.unsanitized
@pytest.mark.parametrize("limit", [4, 5, 6])
def test_a_lack_of_descriptors_ends_the_run(diff1d, limit):
    process = diff1d.start(
        "run",
        diff1d.write(SLAB),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
    )
    message = process.communicate(timeout=60)[1]
    if process.returncode == 0:
        assert limit > 4 and np.isfinite(read(diff1d.result)["time"]).all()
    else:
        assert process.returncode in (1, 2) and "files" in message, message


@pytest.mark.parametrize("steps", [{"time.dt": 2}, {"time.dt": None}])
@pytest.mark.parametrize(
    "physics",
    [
        {"left.value": 1, "right.h": 0.3, "right.ambient": 2},
        {"material.diffusivity": "exp(u)", "left.value": "sin(t / 9)", "right.flux": "-u^2"},
        {"grid.periodic": "true", "material.source": "u * (1 - u) / 9"},
    ],
)
def test_the_reference_checks_the_implicit_method(diff1d, physics, steps):
    settings = PLAIN | {"initial.u": "sin(x / 9)^2", "time.method": "implicit", "time.end": 40}
    settings |= physics | steps | {"output.snapshots": 4}
    tuned = diff1d.solve(settings, "run.device=cpu")
    reference = diff1d.solve(settings, "run.device=reference")
    assert "on the cpu" not in diff1d.messages and reference["device"] == "reference"
    assert reference["u"].tobytes() != tuned["u"].tobytes()  # It solves in another order.
    for name in ("u", "total", "uptake_left", "uptake_right"):
        close(reference[name], tuned[name], 1e-7 if steps["time.dt"] else 1e-4)


@pytest.mark.parametrize("members", SINGLE_AND_SWEEP)
def test_a_flux_that_is_not_finite_is_reported(diff1d, members):
    settings = PLAIN | members | {"time.dt": 0.25, "time.steps": 8, "output.every": 4}
    data = diff1d.solve(settings | {"left.value": "a * sqrt(abs(t - 1))"})
    assert (
        "a flux in the result" in diff1d.messages and not np.isfinite(data["inflow_left"][1]).any()
    )
    diff1d.solve(settings | {"left.value": "a * sqrt(t)"})  # Here it truly starts infinite.
    assert "a flux in the result" not in diff1d.messages
