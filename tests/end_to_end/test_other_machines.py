"""Files of other programs, other hosts' settings, and awkward names."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import MPIRUN, PROGRAM, ROOT, SLAB, close, read

ROD = {"grid.length": 1, "grid.points": 101, "material.diffusivity": 1, "time.end": 1e-3}
FROM_FILE = ROD | {"initial.file": "first.h5"}
ENDLESS = SLAB | {"time.steps": 1e12, "output.every": 1e7, "run.device": "cpu"}


def first_run(diff1d, settings):
    data = diff1d.solve(ROD | {"initial.u": "exp(-30 * x)"} | settings)
    diff1d.result.rename(diff1d.folder / "first.h5")
    return data


@pytest.mark.parametrize(
    "body, new, tolerance",
    [
        ({}, {}, 1e-13),
        ({}, {"grid.points": 333, "grid.grading": 0.5}, 1e-13),
        ({}, {"material.v.diffusivity": 1, "initial.v": 0}, 1e-13),
        ({"grid.geometry": "sphere"}, {}, 2e-2),
        ({"grid.periodic": "true", "initial.u": "2 + sin(2 * pi * x)"}, {"grid.points": 150}, 1e-3),
    ],
)
def test_a_start_is_carried_over_by_position(diff1d, body, new, tolerance):
    first = first_run(diff1d, body | {"grid.grading": None if "grid.periodic" in body else 20})
    second = diff1d.solve(FROM_FILE | body | new | {"initial.u": None})
    close(second["total"][0] / first["total"][-1], 1, tolerance)
    close(second["u"][0], np.interp(second["x"], first["x"], first["u"][-1]), 0.04)


@pytest.mark.parametrize(
    "other, message",
    [
        ({"grid.length": 2}, "goes from 0 to 1, and this body from 0 to 2"),
        ({"grid.origin": 1}, "this body from 1 to 2"),
        ({"sweep.L": "1, 2", "grid.length": "L"}, "different grids"),
    ],
)
def test_a_start_of_another_body_is_refused(diff1d, other, message):
    first_run(diff1d, {})
    assert message in diff1d.call(diff1d.write(FROM_FILE | other), status=2)


def test_packed_and_masked_netcdf(diff1d):
    netcdf = pytest.importorskip("netCDF4")
    values = np.ma.array(np.linspace(280, 300, 101), mask=False)
    with netcdf.Dataset(diff1d.folder / "first.h5", "w") as file:
        file.createDimension("x", 101)
        packed = file.createVariable("u", "i2", "x", fill_value=-32767)
        packed.scale_factor, packed.add_offset = 0.001, 290.0
        packed[:] = values
        values[7] = np.ma.masked
        file.createVariable("masked", "f4", "x", fill_value=-999.9)[:] = values
        file.createVariable("unwritten", "f4", "x")[:7] = 1
    close(diff1d.solve(FROM_FILE)["u"][0], np.linspace(280, 300, 101), 1e-9)
    for name in ("masked", "unwritten"):
        assert "x = 0.07" in diff1d.call("case.ini", "-f", f"initial.dataset={name}", status=2)


@pytest.mark.parametrize("name", ["restart/table_f", "a", "config"])
def test_a_flipped_bit_in_the_inputs_is_refused(diff1d, name):
    (diff1d.folder / "f.csv").write_text("0,1\n99,2\n")
    table = {"table.f.file": "f.csv", "left.value": "a * f(t)", "sweep.a": "normal(1, 1)"}
    diff1d.solve(SLAB | table | {"sweep.samples": 2})
    diff1d.call("resume", diff1d.result, "time.end=30")
    with h5py.File(diff1d.result, "r+") as file:
        if name == "config":
            file.attrs[name] = file.attrs[name].replace(b"diffusivity = 1", b"diffusivity = 0")
        else:
            file[name][1] = np.nextafter(file[name][1], 0)
    assert "is damaged" in diff1d.call("resume", diff1d.result, "time.end=40", status=2)


@pytest.mark.parametrize("ranks", [None, pytest.param(2, marks=pytest.mark.mpi)])
@pytest.mark.parametrize("precision", ["single", "double"])
def test_a_flipped_bit_in_the_last_row_is_refused(diff1d, ranks, precision):
    diff1d.solve(SLAB | {"grid.points": 1001, "run.precision": precision}, ranks=ranks)
    diff1d.call("resume", diff1d.result, "time.end=30", ranks=ranks)
    with h5py.File(diff1d.result, "r+") as file:
        file["u"][-1, 40] = np.nextafter(file["u"][-1, 40], file["u"].dtype.type(1))
    assert "is damaged" in diff1d.call(
        "resume", diff1d.result, "time.end=40", status=2, ranks=ranks
    )


def test_finish_does_not_hide_a_flipped_bit(diff1d):
    diff1d.solve(SLAB)
    with h5py.File(diff1d.result.rename(diff1d.part), "r+") as file:
        file["time"][51:] = np.nan
        file["u"][50, 45] = np.nextafter(file["u"][50, 45], 1)
    assert "is damaged" in diff1d.call("finish", diff1d.part, status=2)
    assert diff1d.part.exists() and not diff1d.result.exists()


@pytest.mark.writer
def test_a_large_row_has_a_checksum_too(diff1d):
    diff1d.solve(SLAB | {"grid.points": 300001, "output.snapshots": 2, "run.verify": "false"})
    diff1d.call("resume", diff1d.result, "time.end=30")
    with h5py.File(diff1d.result, "r+") as file:
        file["u"][-1, 250000] = np.nextafter(1, 0)
    assert "is damaged" in diff1d.call("resume", diff1d.result, "time.end=40", status=2)


@pytest.mark.parametrize("name", ["u", "uptake_left", "warm"])
def test_a_flipped_bit_in_a_member_is_refused(diff1d, name):
    implicit = {"time.method": "implicit", "time.dt": None, "time.steps": None, "time.end": 20}
    heated = {"left.value": "a", "sweep.a": "1, 2, 3", "probes.p": 2, "events.warm": "u_p > 0.3"}
    diff1d.solve(SLAB | implicit | heated)
    diff1d.call("resume", diff1d.result, "time.end=30")
    with h5py.File(diff1d.result, "r+") as file:
        values = file[name][...]
        values.flat[-2] = np.nextafter(values.flat[-2], 0)
        file[name][...] = values
    assert "is damaged" in diff1d.call("resume", diff1d.result, "time.end=40", status=2)


def test_netcdf_can_add_to_a_result(diff1d):
    data = diff1d.solve(SLAB)
    with pytest.importorskip("netCDF4").Dataset(diff1d.result, "a") as file:
        file.createVariable("doubled", "f8", "time")[:] = 2 * data["mean"]
    assert np.array_equal(read(diff1d.result)["doubled"], 2 * data["mean"])


def test_the_scales_know_their_datasets(diff1d):
    diff1d.solve(SLAB | {f"probes.p{i}": i / 30 for i in range(3000)} | {"output.snapshots": 1})
    with h5py.File(diff1d.result) as file:
        assert h5py.h5ds.is_attached(file["u"].id, file["x"].id, 1)
        assert h5py.h5ds.is_attached(file["flux_p2999"].id, file["time"].id, 0)
        assert not h5py.h5ds.is_attached(file["u"].id, file["x"].id, 0)


@pytest.mark.unsanitized
@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_that_the_host_program_has_open(diff1d, mode):
    first = first_run(diff1d, {})
    script = f"import h5py, diff1d; file = h5py.File('first.h5', '{mode}')\n"
    script += f"print(diff1d.solve('{diff1d.write(FROM_FILE)}')['mean'][0])"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=diff1d.folder)
    close(float(printed), first["mean"][-1], 1e-15)


def test_a_running_file_under_locking_and_links(diff1d):
    process = diff1d.start(diff1d.write(ENDLESS), env={"HDF5_USE_FILE_LOCKING": "TRUE"})
    diff1d.wait_for_rows(process, 1)
    (diff1d.folder / "link.h5.part").symlink_to(diff1d.part)
    (diff1d.folder / "other.h5").symlink_to(diff1d.part)
    for name in ("link.h5.part", "link.h5", "other.h5"):
        assert "still writing" in diff1d.call("resume", name, status=2)


@pytest.mark.parametrize("name", ["Bob's run.h5", "r{1,2}.h5", "-x.h5", "a$b `c`.h5", "é.h5"])
def test_the_printed_command_can_be_pasted(diff1d, name):
    diff1d.part = diff1d.folder / f"{name}.part"
    process = diff1d.start(diff1d.write(ENDLESS), "-o", name)
    diff1d.wait_for_rows(process, 1)
    process.send_signal(signal.SIGTERM)
    word = re.search(r"  diff1d resume (.*)", diff1d.end(process, 128 + signal.SIGTERM))[1]
    subprocess.run(["bash", "-c", f"{PROGRAM} finish {word}"], cwd=diff1d.folder, check=True)
    assert (diff1d.folder / name).exists()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_bound_openmp_threads_leave_the_writer_free(diff1d):
    sweep = ENDLESS | {"sweep.a": "1, 2", "initial.u": "a * x"}
    process = diff1d.start(diff1d.write(sweep), env={"OMP_PROC_BIND": "true"})
    diff1d.wait_for_rows(process, 1)
    threads = Path(f"/proc/{process.pid}/task").iterdir()
    masks = {frozenset(os.sched_getaffinity(int(thread.name))) for thread in threads}
    assert sum(len(mask) == 1 for mask in masks) >= 2 and os.sched_getaffinity(0) in masks


@pytest.mark.mpi
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_unbound_ranks_divide_the_cores_that_they_are_allowed(diff1d):
    allowed = ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    for ranks, threads in (("1", "2 threads"), ("2", "1 thread")):
        command = [*MPIRUN, "-n", ranks, *allowed, PROGRAM, "check", diff1d.write(SLAB)]
        assert f"up to {threads})" in subprocess.check_output(command, cwd=diff1d.folder, text=True)


def side_by_side(diff1d, first, second, **env):
    command = [*MPIRUN, "-n", "1", PROGRAM, *first, ":", "-n", "1", PROGRAM, *second]
    options = {"cwd": diff1d.folder, "capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(command, env=os.environ | env, **options)


@pytest.mark.mpi
@pytest.mark.parametrize(
    "other, message",
    [
        (["initial.u=100"], "different configs"),
        (["table.f.file=g.csv"], "different tables"),
        (["-o", "b.h5"], "different names"),
        (["table.f.file=copy.csv", "run.threads=1"], None),
    ],
)
def test_ranks_compare_their_input(diff1d, other, message):
    for name, value in {"f": 1, "copy": 1, "g": 2}.items():
        (diff1d.folder / f"{name}.csv").write_text(f"0,0\n100,{value}\n")
    config = diff1d.write(SLAB | {"table.f.file": "f.csv", "material.source": "f(x)"})
    done = side_by_side(diff1d, [config], [config, *other])
    assert (done.returncode, diff1d.result.exists()) == ((2, False) if message else (0, True))
    assert (message or "wrote") in done.stderr


@pytest.mark.mpi
def test_independent_jobs_under_one_launcher(diff1d):
    jobs = [[diff1d.write(SLAB), f"initial.u={i}", "-o", f"{i}.h5"] for i in (1, 2)]
    assert side_by_side(diff1d, *jobs, DIFF1D_ALONE="1").returncode == 0
    assert [read(diff1d.folder / f"{i}.h5")["mean"][-1] for i in (1, 2)] == [1, 2]
    exports = [["export", f"{i}.h5", "-o", f"{i}.csv"] for i in (1, 2)]
    assert side_by_side(diff1d, *exports).returncode == 0
    assert len(list(diff1d.folder.glob("?.csv"))) == 2
    assert "rank 1 leaves" in side_by_side(diff1d, ["example"], ["example"]).stderr


def planned_commands(tmp_path, *settings, **env):
    command = ["make", "-n", "V=1", f"BUILD={tmp_path}/build", *settings]
    env = os.environ | {"MAKEFLAGS": ""} | env
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def test_an_old_nvcc_gives_a_build_for_the_cpu(tmp_path):
    (tmp_path / "nvcc").write_text("#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11'\n")
    (tmp_path / "nvcc").chmod(0o755)
    commands = planned_commands(tmp_path, f"NVCC={tmp_path}/nvcc", "all")
    assert "needs 12 or later" in commands and "no_cuda.c" in commands and ".cu " not in commands


def test_an_hdf5_of_ones_own_is_used_and_found_again(tmp_path):
    package = (
        "Name: hdf5\nDescription: x\nVersion: 1.14\nCflags: -I/own/include\nLibs: -L/own/lib\n"
    )
    (tmp_path / "hdf5.pc").write_text(package)
    commands = planned_commands(tmp_path, "NVCC=", "all", PKG_CONFIG_PATH=str(tmp_path))
    assert "/own/include" in commands and "-Wl,-rpath,/own/lib" in commands
    assert "hdf5/serial" not in commands and "-liconv" not in commands
    (tmp_path / "libiconv.so").touch()
    assert "-liconv" in planned_commands(tmp_path, "NVCC=", f"LDFLAGS=-L{tmp_path}", "all")


@pytest.mark.parametrize("prefix, refreshes", [("/usr/local", True), ("/opt/own", False)])
def test_only_a_system_prefix_runs_ldconfig(tmp_path, prefix, refreshes):
    commands = planned_commands(tmp_path, "NVCC=", "SUBMAKE=:", f"PREFIX={prefix}", "install")
    assert ("ldconfig" in commands.replace(str(tmp_path), "")) == refreshes


@pytest.mark.parametrize(
    "given, level", [("-march=nocona -O2 -pipe", "-O3"), ("-g", "-O3"), ("-O0", "-O0")]
)
def test_a_package_managers_environment_keeps_the_build(given, level):
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    env |= {"CFLAGS": given, "BUILD": "x86_64-conda-linux-gnu"}
    command = ["make", "--dry-run", "--always-make", "build/src/base/text.c.o"]
    shown = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True).stdout
    flags = shown[shown.index("-std=c11") :].split()
    assert [flag for flag in flags if flag.startswith("-O")] == [level]
    assert set(given.split()) - {"-O2"} <= set(flags)
