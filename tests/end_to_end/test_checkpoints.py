"""A run resumes from its checkpoint, whatever its file stores of the fields."""

import shutil
import signal
import time

import h5py
import numpy as np
import pytest
from harness import close, read, same_rows

pytestmark = pytest.mark.writer

ROD = {
    "grid.length": 1,
    "grid.points": 41,
    "material.diffusivity": 0.1,
    "left.value": 1,
    "time.end": 2,
    "output.interval": 0.25,
}
TRAP = {"material.source": "w - u", "material.w.source": "u - w"}
SOLVERS = {
    "explicit": {"time.dt": 1e-3},
    "exponential": {},
    "implicit": {"material.diffusivity": "0.1 * exp(u)"},
    "coupled": TRAP,
}
PARTIAL = {
    "stride": {"output.stride": 3},
    "single": {"output.precision": "single"},
    "no field": {"output.field": "false"},
}


def cut(diff1d, rows):
    """Leaves the result as a kill after that many rows would."""
    diff1d.result.rename(diff1d.part)
    with h5py.File(diff1d.part, "r+") as file:
        file["time"][rows:] = np.nan
        file["mean"][rows:] = 99


@pytest.mark.parametrize("stored", PARTIAL)
@pytest.mark.parametrize("solver", SOLVERS)
def test_part_of_the_field_is_enough(diff1d, solver, stored):
    settings = ROD | SOLVERS[solver] | PARTIAL[stored]
    expected = diff1d.solve(settings)
    cut(diff1d, 4)
    diff1d.call("resume", diff1d.part)
    same_rows(read(diff1d.result), expected)

    diff1d.solve(settings, "time.end=1")
    diff1d.call("resume", diff1d.result, "time.end=2")
    same_rows(read(diff1d.result), expected)


def test_a_damaged_checkpoint_counts_as_absent(diff1d):
    expected = diff1d.solve(ROD | TRAP)
    diff1d.solve(ROD | TRAP, "time.end=1")
    with h5py.File(diff1d.result, "r+") as file:
        file["restart/checkpoints"][20::7] = 12345
    diff1d.call("resume", diff1d.result, "time.end=2")
    same_rows(read(diff1d.result), expected)


LARGE = ROD | TRAP | {"grid.points": 70001, "time.dt": 0.004, "output.interval": 0.004}
LARGE |= {"output.field": "false", "run.verify": "false", "run.device": "cpu", "run.threads": 1}


def kill_after_checkpoint(diff1d, end, **options):
    """Returns the checkpoint's file, once that has had room for both fields."""
    checkpoint = diff1d.result.with_name(".case.h5.ckpt")
    process = diff1d.start("run", diff1d.write(LARGE), f"time.end={end}", **options)
    while not checkpoint.exists() or checkpoint.stat().st_size < 2 * 8 * LARGE["grid.points"]:
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    time.sleep(0.1)
    process.kill()
    process.wait()
    return checkpoint


@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_large_checkpoint_has_a_file_of_its_own_while_the_run_lasts(diff1d):
    checkpoint = kill_after_checkpoint(diff1d, 200)  # That takes minutes on any machine.
    end = f"time.end={np.nanmax(read(diff1d.part)['time']) + 0.1:.3f}"
    diff1d.call("resume", diff1d.part, end)
    assert not checkpoint.exists()
    same_rows(read(diff1d.result), diff1d.solve(LARGE, end))


@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_run_with_a_large_checkpoint_resumes_in_place(diff1d):
    """With this clock it takes a checkpoint at once, and the disk then holds it up for seconds."""
    faults = {"FAULT_CLOCK": 100_000, "FAULT_SYNC_DELAY": 700}
    checkpoint = kill_after_checkpoint(diff1d, 0.2, env=faults)
    node = diff1d.part.stat().st_ino
    diff1d.call("resume", diff1d.part)
    assert not checkpoint.exists() and diff1d.result.stat().st_ino == node
    same_rows(read(diff1d.result), diff1d.solve(LARGE, "time.end=0.2"))


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_event_is_found_after_a_stop_before_the_second_row(diff1d, solver):
    expected = diff1d.solve(ROD | SOLVERS[solver] | {"events.warm": "mean > 0.3"})
    assert 0.25 < expected["warm"] < 2
    cut(diff1d, 1)
    with h5py.File(diff1d.part, "r+") as file:
        file["warm"][()] = np.nan
    diff1d.call("resume", diff1d.part)
    same_rows(read(diff1d.result), {"u": expected["u"]})
    close(read(diff1d.result)["warm"], expected["warm"], 0)


@pytest.mark.parametrize("solver", ["explicit", "implicit"])
def test_a_resume_with_until_is_in_place_and_a_stop_erases_no_event(diff1d, solver):
    events = {"events.warm": "mean > 0.3", "events.hot": "mean > 0.45", "time.until": "hot"}
    expected = diff1d.solve(ROD | SOLVERS[solver] | events)
    cut(diff1d, 2)
    inode = diff1d.part.stat().st_ino
    before = shutil.copy(diff1d.part, diff1d.folder / "before.h5")
    process = diff1d.start("resume", diff1d.part, env={"FAULT_DELAY": 700})
    assert "resuming" in process.stderr.readline()
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert diff1d.part.stat().st_ino == inode
    for event in "warm", "hot":
        close(read(diff1d.part)[event], read(before)[event], 0)
    diff1d.call("resume", diff1d.part)
    close(read(diff1d.result)["hot"], expected["hot"], 0)
    same_rows(read(diff1d.result), {"u": expected["u"], "time": expected["time"]})
