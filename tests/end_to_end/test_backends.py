"""Every back end gives the reference's bits."""

import os
import platform
import subprocess

import numpy as np
import pytest
from harness import BUILD, SLAB, close, read

GROUPS = ["sizes", "steps", "functions", "random", "jumps", "mixed"]
QUICK_SIMD = "avx2" if platform.machine() == "x86_64" else "baseline"


def agree(*arguments, **env):
    done = subprocess.run(
        [BUILD / "agreement", *arguments], capture_output=True, text=True, env={**os.environ, **env}
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "group, simd, threads",
    [
        (group, simd, threads)
        if simd == QUICK_SIMD and group != "functions"
        else pytest.param(group, simd, threads, marks=pytest.mark.slow)
        for group in GROUPS
        for simd, threads in [("avx512", "2"), ("avx2", "3"), ("baseline", "1")]
    ],
)
def test_cpu(diff1d, group, simd, threads):
    plan = diff1d.call("check", diff1d.write(SLAB), "run.device=cpu", env={"DIFF1D_SIMD": simd})
    if f"cpu ({simd}" not in plan:
        assert simd != "baseline", plan
        pytest.skip(f"this processor lacks {simd}")
    agree("cpu", group, DIFF1D_SIMD=simd, OMP_NUM_THREADS=threads, OMP_WAIT_POLICY="passive")


@pytest.mark.gpu
@pytest.mark.parametrize("group", [*GROUPS, "streamed", "streamed-jumps", "wide"])
def test_gpu(group):
    agree("gpu", group)


@pytest.mark.parametrize("diffusivity", ["1", "exp(u / 2)"])
def test_thread_counts_agree_to_the_bit(diff1d, diffusivity):
    settings = SLAB | {
        "grid.points": 100003,
        "initial.u": "sin(x)",
        "material.diffusivity": diffusivity,
        "output.snapshots": 2,
    }
    one, three = (
        diff1d.solve(settings, "run.device=cpu", f"run.threads={count}") for count in (1, 3)
    )
    assert one["u"].tobytes() == three["u"].tobytes()
    assert one["total"].tobytes() == three["total"].tobytes()


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_transcendental_functions_agree_to_rounding(diff1d, device):
    settings = SLAB | {
        "material.diffusivity": "exp(u / 2)",
        "material.source": "sin(t) * u^1.5 / 99",
    }
    close(
        diff1d.solve(settings, f"run.device={device}")["u"],
        diff1d.solve(settings, "run.device=reference")["u"],
        1e-13,
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    "output", [{}, {"output.stride": 7, "output.precision": "single"}, {"output.field": "false"}]
)
def test_large_snapshots_arrive_whole_behind_a_slow_disk(diff1d, output):
    settings = (
        SLAB | {"grid.points": 5000011, "initial.u": "sin(x / 9)", "output.snapshots": 4} | output
    )
    expected = diff1d.solve(settings, "run.device=cpu")
    for cap, streamed in (("1GB", 0), ("16MB", 1)):
        got = diff1d.solve(
            settings, "run.device=gpu", f"run.gpu_memory={cap}", env={"FAULT_DELAY": 5}
        )
        assert (got["device"], got["streamed"]) == ("gpu", streamed)
        for name in {"u", "x", "min", "max"} & expected.keys():
            assert np.array_equal(got[name], expected[name])
        close(got["total"], expected["total"], 1e-8)


@pytest.mark.gpu
def test_indices_pass_32_bits(diff1d):
    points = 2**32 + 1000
    settings = SLAB | {
        "grid.points": points,
        "initial.u": f"x > {points - 500}",
        "run.precision": "single",
        "run.device": "gpu",
        "output.field": "false",
        "output.snapshots": 1,
        "probes.p": points - 503,
    }
    if "host memory" in diff1d.start("check", diff1d.write(settings)).communicate()[1]:
        pytest.skip("the host has too little memory")
    small = settings | {"grid.points": 1000, "initial.u": "x > 500", "probes.p": 497}
    expected = diff1d.solve(small)["u_p"]
    assert expected[-1] > 0.1
    assert np.array_equal(diff1d.solve(settings)["u_p"], expected)


@pytest.mark.gpu
def test_streaming_keeps_host_memory_near_one_field(diff1d):
    settings = SLAB | {
        "grid.points": 2**28,
        "output.snapshots": 2,
        "output.stride": 16,
        "run.gpu_memory": "256MB",
    }
    assert (
        2**31
        < diff1d.peak_bytes(diff1d.write(settings), "run.device=gpu")[0]
        < 1.15 * 2**31 + 2**30
    )
    assert read(diff1d.result)["streamed"] == 1


@pytest.mark.gpu
def test_check_shows_the_plan_and_a_tiny_cap_is_refused(diff1d):
    config = diff1d.write(SLAB | {"grid.points": 10**6, "run.device": "gpu"})
    assert "chunks of" in diff1d.call("check", config, "run.gpu_memory=4MB")
    assert "at least" in diff1d.call("run", config, "run.gpu_memory=9KB", status=2)


@pytest.mark.gpu
@pytest.mark.alone
def test_a_failed_allocation_falls_back_to_streaming():
    assert subprocess.run([BUILD / "crowded_gpu"]).returncode == 0


@pytest.mark.gpu
def test_selftest_on_a_gpu(diff1d):
    report = diff1d.call("selftest")
    assert "0 failed, 0 skipped" in report and "pinned" in report


def test_without_a_gpu(diff1d):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert "4 passed, 0 failed, 7 skipped" in diff1d.call("selftest", env=hidden)
    assert "no GPU" in diff1d.call(
        "run", diff1d.write(SLAB), "run.device=gpu", env=hidden, status=2
    )
    assert "cpu (" in diff1d.call(
        "check", "case.ini", "grid.points=1e6", "time.steps=1e7", "output.every=1e7", env=hidden
    )


@pytest.mark.gpu
def test_auto_takes_the_gpu_only_for_long_work(diff1d):
    assert "cpu (" in diff1d.call("check", diff1d.write(SLAB), "time.steps=1e7")
    assert "gpu (" in diff1d.call("check", "case.ini", "grid.points=1e6", "time.steps=1e7")
