"""Under mpirun the file is the one that a single process writes."""

import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
from harness import BUILD, CPU, GPU, MPIRUN, SLAB, STREAMED, close, read, same_rows

pytestmark = pytest.mark.mpi

LONG = SLAB | {
    "grid.points": 20011,
    "initial.u": "sin(x / 7)",
    "time.steps": 1500,
    "output.snapshots": 2,
    "probes.near": 3.5,
    "probes.seam": 10004.5,
}
LAYERS = {
    "grid.points": None,
    "layer.a.thickness": 6670,
    "layer.b.thickness": 3335,
    "layer.b.partition": 1.3,
    "layer.c.thickness": 10005,
    "layer.c.resistance": 2,
    "layer.c.source": "cos(x) / 99",
}
SERIES = {"time.method": "exponential", "time.dt": 0.2}
JUMPS = {"time.method": "exponential", "time.dt": 50}
PROBLEMS = {
    "boundaries": {"left.value": 1, "right.h": 0.2, "right.ambient": 3, "output.stride": 7},
    "periodic": {"grid.periodic": "true", "run.precision": "single"},
    "layers": LAYERS | {"grid.periodic": "true"},
    "sphere": {"grid.geometry": "sphere", "time.dt": 0.1, "output.field": "false"},
    "functions": {
        "material.diffusivity": "1 + u^2",
        "right.value": "t / 999",
        "run.precision": "single",
    },
    "series": SERIES | LAYERS | {"left.flux": 0.1, "time.steps": 40},
    "jumps": JUMPS | {"left.value": 1, "right.h": 0.2, "right.ambient": 3},
    "jumps_on_a_ring": JUMPS | LAYERS | {"grid.periodic": "true", "layer.a.source": "-u / 999"},
    "long_jumps": JUMPS | {"grid.points": 200003, "right.value": 1, "run.precision": "single"},
    "tiny_jumps": JUMPS | {"grid.points": 7, "probes.seam": None, "right.value": 1},
    "tiny_ring": JUMPS | {"grid.points": 35, "probes.seam": None, "grid.periodic": "true"},
    "mixed": JUMPS | {"output.snapshots": 9, "output.spacing": "log", "time.dt": 1, "left.flux": 1},
    "series_in_passes": SERIES | {"grid.points": 101, "probes.seam": 50, "right.value": 1},
    "short": {"grid.points": 6, "probes.seam": None, "grid.periodic": "true", "time.steps": 9},
    "file": {"initial.u": None, "initial.file": "start.h5"},
}
SWEEP = SLAB | {
    "sweep.a": "linspace(0.1, 2, 7)",
    "material.diffusivity": "a",
    "grid.grading": "1 + a / 9",
    "time.dt": 0.1,
    "output.every": 20,
}


def same_result(got, expected):
    for name, values in expected.items():
        if name in ("u", "x", "time", "min", "max", "u_near", "u_seam"):
            assert got[name].tobytes() == values.tobytes(), name
        elif isinstance(values, np.ndarray):
            close(got[name], values, 1e-10 * (1 + np.abs(values).max()))


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.slow
def test_one_domain_on_several_ranks(diff1d, name):
    if name == "file":
        diff1d.call("run", diff1d.write(LONG), "-o", "start.h5")
    settings = LONG | PROBLEMS[name]
    alone = diff1d.solve(settings)
    for ranks in (1, 2, 3) if name == "boundaries" else (2, 3):
        same_result(diff1d.solve(settings, ranks=ranks), alone)
        assert diff1d.messages.count("done:") == 1


@pytest.mark.gpu
@pytest.mark.parametrize("device", [GPU, STREAMED])
@pytest.mark.parametrize("name", ["boundaries", "periodic", "functions", "series", "jumps"])
def test_one_domain_on_two_ranks_and_one_gpu(diff1d, device, name):
    settings = LONG | PROBLEMS[name] | {"grid.points": None if name == "series" else 100003}
    cap = {"run.gpu_memory": "600KB"} if name == "series" and len(device) > 1 else {}
    got = diff1d.solve(settings | device | cap, ranks=2)
    assert (got["device"], got["streamed"]) == ("gpu", "run.gpu_memory" in device)
    same_result(got, diff1d.solve(settings, "run.device=cpu"))


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("method", ["explicit", "exponential", "implicit"])
def test_a_sweep_on_several_ranks(diff1d, device, method):
    settings = SWEEP | device | {"time.method": method}
    alone = diff1d.solve(settings)
    same_rows(diff1d.solve(settings, ranks=2), alone)


def test_more_ranks_than_members(diff1d):
    settings = SWEEP | {"sweep.a": "1, 2"}
    same_rows(diff1d.solve(settings, ranks=3), diff1d.solve(settings))


@pytest.mark.parametrize(
    "settings", [LONG | PROBLEMS["layers"] | {"output.snapshots": None}, SWEEP]
)
def test_resuming_with_another_rank_count(diff1d, settings):
    settings = settings | {"output.every": 100, "time.steps": 300}
    whole = diff1d.solve(settings)
    diff1d.solve(settings, "time.steps=100", ranks=2)
    diff1d.call("resume", diff1d.result, "time.steps=200", ranks=3)
    diff1d.call("resume", diff1d.result, "time.steps=300")
    same_result(read(diff1d.result), whole)


@pytest.mark.parametrize("settings", [LONG | {"output.snapshots": None}, SWEEP])
@pytest.mark.slow
def test_a_signal_to_one_rank_stops_all(diff1d, settings):
    settings = settings | {"output.every": 1e6 if "sweep.a" in settings else 1e5, "time.steps": 1e9}
    process = diff1d.start("run", diff1d.write(settings), "run.device=cpu", ranks=2)
    diff1d.wait_for_rows(process, 2)
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
        os.kill(max(map(int, children.read().split())), signal.SIGTERM)
    assert diff1d.end(process, 143).count("diff1d resume") == 1
    times = read(diff1d.part)["time"]
    end = f"time.end={np.nanmax(times) + times[1]}"
    diff1d.call("resume", diff1d.part, end, ranks=3)
    same_result(read(diff1d.result), diff1d.solve(settings, end, "run.device=cpu"))


@pytest.mark.parametrize(
    "settings, status, words",
    [
        ({"grid.pionts": 5}, 2, "pionts"),
        ({"initial.u": "1 / (x - 15000)"}, 2, "x = 15000"),
        ({"material.diffusivity": "if(x > 19000 && x < 19009, 9, 1)"}, 2, "unstable"),
        ({"time.method": "implicit"}, 2, "cannot split"),
        ({"grid.points": 5, "probes.seam": None}, 2, "too few"),
        ({"material.diffusivity": "1 - (x > 15000) * t / 50"}, 1, "x = 15000"),
        ({"material.source": "(x == 19999) * 1e308"}, 1, "finite"),
        ({"material.diffusivity": "a", "sweep.a": "1, 2, 3"}, 2, "a = 3"),
        ({"material.source": "a * 1e307", "sweep.a": "0, 1, 2"}, 1, "2 of 3 members"),
    ],
)
def test_an_error_on_any_rank_ends_all_with_one_message(diff1d, settings, status, words):
    message = diff1d.call("run", diff1d.write(LONG | settings), ranks=3, status=status)
    assert message.count("diff1d: ") == 1 and words in message, message


@pytest.mark.parametrize("settings", [LONG | {"output.snapshots": 300}, SWEEP])
def test_a_failing_disk_ends_all_ranks(diff1d, settings):
    config = diff1d.write(settings)
    message = diff1d.call("run", config, ranks=2, status=1, env={"FAULT_SYNC_AFTER": 1})
    assert message.count("cannot write") == 1


@pytest.mark.slow
def test_no_rank_holds_the_whole_field(diff1d):
    points = 2**25
    settings = LONG | {"grid.points": points, "time.steps": 2, "output.field": "false"}
    peaks = diff1d.peak_bytes(diff1d.write(settings), "run.device=cpu", ranks=4)
    assert len(peaks) == 4 and max(peaks) < 0.8 * 8 * points and diff1d.result.exists()


def test_a_build_without_mpi_refuses_mpirun(diff1d):
    lone = shutil.copy(BUILD / "diff1d", diff1d.folder)
    command = [*MPIRUN, "-n", "2", lone, "run", diff1d.write(SLAB)]
    done = subprocess.run(command, cwd=diff1d.folder, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("built without MPI") == 1
    assert not diff1d.result.parent.exists()
    assert "mpi" not in subprocess.run(["ldd", lone], capture_output=True, text=True).stdout
