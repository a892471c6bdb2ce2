"""Nothing finished is ever lost: real processes, real signals, and a disk that misbehaves."""

import random
import resource
import signal
import time

import h5py
import numpy as np
import pytest
from harness import CPU, GPU, SLAB, STREAMED, opens_everywhere, read, same_rows, whole_rows

pytestmark = pytest.mark.writer

ENDLESS = SLAB | {"grid.points": 30011, "time.steps": 1e13, "output.times": "0.2, 0.4"}

# With FAULT_DELAY, the writer paces this run, whatever the machine.
PACED = SLAB | {
    "grid.points": 600000,
    "initial.u": "sin(x / 9)",
    "left.value": "sin(t)",
    "time.steps": 15,
}


@pytest.mark.parametrize("device", [CPU, GPU, STREAMED])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_an_endless_outer_step(diff1d, device, number):
    process = diff1d.start(diff1d.write(ENDLESS | device))
    diff1d.wait_for_rows(process, 3)
    process.send_signal(number)
    assert "diff1d resume output/case.h5.part" in diff1d.end(process, 128 + number)
    assert whole_rows(diff1d.part) == 3 and not diff1d.result.exists()


@pytest.mark.parametrize(
    "settings",
    [
        {"run.device": "reference"},
        {"grid.points": 100},
        {"time.method": "implicit"},
        {"time.method": "exponential", "left.flux": "mod(t, 1e4)"},
        pytest.param({"grid.points": 100, "run.device": "gpu"}, marks=pytest.mark.gpu),
    ],
)
def test_every_path_hears_a_signal(diff1d, settings):
    process = diff1d.start(diff1d.write(ENDLESS | settings))
    diff1d.wait_for_rows(process, 3)
    process.terminate()
    diff1d.end(process, 143)


@pytest.mark.parametrize("signals", [1, 2])
def test_queued_snapshots_are_written_unless_a_second_signal_drops_them(diff1d, signals):
    settings = ENDLESS | {"output.times": "10, 20, 30"}
    process = diff1d.start(diff1d.write(settings), env={"FAULT_DELAY": 700})
    diff1d.wait_for_rows(process, 1)
    while signals == 2 and process.poll() is None:
        process.send_signal(signal.SIGINT)
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    diff1d.end(process, 130)
    rows = whole_rows(diff1d.part)
    assert (rows == 4) if signals == 1 else (rows < 4), rows
    same_rows(read(diff1d.part), diff1d.solve(settings | {"time.steps": 150}), rows)


@pytest.mark.slow
def test_random_kills(diff1d, request):
    settings = SLAB | {
        "grid.points": 9000,
        "left.value": "sin(t)",
        "time.steps": 3000,
        "output.every": 3,
        "run.device": "cpu",
    }
    slow = {"FAULT_DELAY": 25}
    began = time.monotonic()
    expected = diff1d.solve(settings, env=slow)
    duration = time.monotonic() - began
    diff1d.result.unlink()
    chance = random.Random(1)
    parts_seen = 0
    for _ in range(request.config.getoption("--kills")):
        before = whole_rows(diff1d.part)
        process = diff1d.start(*(["resume", diff1d.part] if before else ["case.ini"]), env=slow)
        time.sleep(chance.uniform(0, duration * (1.1 - before / 1001)))
        process.kill()
        process.wait()
        if diff1d.result.exists():
            same_rows(read(diff1d.result), expected)
            diff1d.result.unlink()
        elif diff1d.part.exists():
            parts_seen += 1
            rows = whole_rows(diff1d.part)
            assert rows >= max(before, 1)
            same_rows(read(diff1d.part), expected, rows)
            opens_everywhere(diff1d.part)
        else:
            assert before == 0
    assert parts_seen > 0


def test_a_live_run_can_be_read_but_not_joined(diff1d):
    process = diff1d.start(diff1d.write(ENDLESS))
    diff1d.wait_for_rows(process, 3)
    for words in (["case.ini", "--force"], ["resume", diff1d.part], ["finish", diff1d.part]):
        assert "still writing" in diff1d.call(*words, status=2)
    opens_everywhere(diff1d.part)
    process.kill()
    process.wait()
    assert "unfinished run" in diff1d.call("case.ini", status=2)


def test_a_time_is_written_only_after_its_row_is_synced(diff1d):
    log = diff1d.folder / "log"
    diff1d.solve(PACED, env={"FAULT_LOG": log, "FAULT_DELAY": 60})
    with h5py.File(diff1d.result) as file:
        times = file["time"].id.get_offset()
        sizes = {name: file[name][0].nbytes for name in ("u", "mean", "uptake_right")}
        starts = {name: file[name].id.get_offset() for name in sizes}
    calls = [line.split() for line in log.read_text().splitlines()]
    written, synced, commits = dict.fromkeys(sizes, 0), None, 0
    for call, offset, size in ((call, int(offset), int(size)) for call, offset, size in calls):
        if call == "sync":
            synced = min(written.values())
        elif synced is not None and times <= offset < times + 16 * 8:
            assert (offset + size - times) // 8 <= synced
            commits += 1
        for name in sizes:
            if starts[name] <= offset < starts[name] + 16 * sizes[name]:
                written[name] = (offset + size - starts[name]) // sizes[name]
    assert 3 <= commits < 16


@pytest.mark.parametrize(
    "settings",
    [{}, {"output.stride": 7, "run.precision": "single"}, {"initial.u": "x" + " + 0" * 20000}],
)
def test_the_size_is_final_before_the_file_appears(diff1d, settings):
    diff1d.solve(SLAB | settings, env={"FAULT_LOG": diff1d.folder / "log"})
    assert "resize" not in (diff1d.folder / "log").read_text().split("sync", 1)[1]


@pytest.mark.parametrize(
    "device",
    [
        CPU,
        GPU,
        pytest.param(
            {"run.device": "gpu", "run.gpu_memory": "2MB"}, marks=pytest.mark.gpu, id="streamed"
        ),
    ],
)
@pytest.mark.parametrize(
    "fault, cause",
    [("FAULT_FULL_AFTER", "No space left"), ("FAULT_SYNC_AFTER", "Input/output error")],
)
def test_a_failing_disk_keeps_earlier_snapshots(diff1d, device, fault, cause):
    message = diff1d.call(diff1d.write(PACED | device), env={fault: 4, "FAULT_DELAY": 60}, status=1)
    assert message.count(cause) == 1 and "diff1d resume" in message
    assert 1 < whole_rows(diff1d.part) < 16
    diff1d.call("resume", diff1d.part)
    same_rows(read(diff1d.result), diff1d.solve(PACED | device))


@pytest.mark.parametrize("fault", [{"FAULT_NO_SPACE": 1}, {"FAULT_FULL_AFTER": 0}])
def test_a_full_disk_fails_before_step_one(diff1d, fault):
    diff1d.solve(SLAB)
    before = diff1d.files()
    message = diff1d.call("case.ini", "--force", env=fault, status=1)
    assert "No space left" in message and "solving" not in message
    assert diff1d.files() == before


def test_a_size_limit(diff1d):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    assert "ulimit" in diff1d.call(diff1d.write(PACED), preexec_fn=limit, status=2)
    process = diff1d.start("case.ini", env={"FAULT_DELAY": 100})
    diff1d.wait_for_rows(process, 1)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (10**6, 10**6))
    assert "File too large" in diff1d.end(process, 1)
    assert whole_rows(diff1d.part) >= 1


@pytest.mark.unsanitized
def test_a_memory_limit_is_known_beforehand(diff1d):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    assert "host memory" in diff1d.call(
        diff1d.write(SLAB | {"grid.points": 2e8}), preexec_fn=limit, status=2
    )


def test_a_notebook_neither_blocks_a_rerun_nor_loses_its_data(diff1d):
    old = diff1d.solve(SLAB)
    with h5py.File(diff1d.result) as notebook:
        diff1d.call("case.ini", "--force", "initial.u=7")
        assert np.array_equal(notebook["u"][:], old["u"])
    assert np.all(read(diff1d.result)["u"] == 7)


def test_the_old_result_stays_until_the_new_one_is_whole(diff1d):
    old = diff1d.solve(SLAB)
    process = diff1d.start(diff1d.write(ENDLESS), "--force")
    diff1d.wait_for_rows(process, 1)
    process.kill()
    process.wait()
    assert "--force" in diff1d.call("finish", diff1d.part, status=2)
    same_rows(read(diff1d.result), old)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "settings, cause, rows",
    [
        ({"material.source": "if(t > 5.1 && x == 70, 1 / 0 * u, 0)"}, "between t = 4 and t = 6", 3),
        ({"left.value": "sqrt(9 - t)"}, "t = 10; at that time the first such point is x = 0", 5),
        (
            {"material.diffusivity": "1 - if(x > 60, t / 7.1, 0)"},
            "negative or not a number at t = 7.2, near x = 60",
            4,
        ),
        (
            {"material.diffusivity": "1 + if(x > 60, t / 2.1, 0)"},
            "unstable at t = 3.2, at x = 61",
            2,
        ),
    ],
)
def test_a_run_that_goes_wrong_says_when_and_where(diff1d, device, settings, cause, rows):
    assert cause in diff1d.call(
        diff1d.write(SLAB | device | settings | {"output.every": 10}), status=1
    )
    assert whole_rows(diff1d.part) == rows
    diff1d.call("finish", diff1d.part)
    assert not diff1d.part.exists()
    data = read(diff1d.result)
    assert data["u"].shape == (rows, 101) and np.all(np.isfinite(data["u"]))
