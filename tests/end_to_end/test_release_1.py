"""What worked with release 1.0 keeps working: its results' bits, its files and its C interface."""

import hashlib
import json
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT, SLAB, read, same_rows

DATA = ROOT / "tests/data/release_1"

# No formula here calls the C library, whose last bits differ between machines.
START = SLAB | {"initial.u": "mod(x, 7) / 7", "output.snapshots": 3}
LAYERS = {
    "grid.points": None,
    "grid.geometry": "sphere",
    "grid.origin": 9,
    "layer.a.thickness": 60,
    "layer.b.thickness": 40,
    "layer.b.partition": 1.3,
    "layer.b.resistance": 2,
    "layer.b.source": "mod(x, 3) / 99",
    "right.h": 0.2,
    "right.ambient": 3,
}
PROBLEMS = {
    "uniform": {"left.value": "a", "right.flux": 0.1},
    "periodic": {"grid.periodic": "true", "material.diffusivity": "1 + a * mod(x, 5) / 9"},
    "layers": LAYERS | {"layer.a.diffusivity": "a"},
    "nonlinear": {"material.diffusivity": "1 + a * u^2 / 3", "left.value": "t / (20 + t)"},
}
METHODS = {
    "explicit": {"time.end": 20.1, "time.steps": None},
    "exponential": {"time.method": "exponential"},
    "implicit": {"time.method": "implicit", "time.dt": 2, "time.steps": 10},
    "implicit, chosen": {"time.method": "implicit", "time.dt": None, "time.steps": None}
    | {"time.end": 20},
}
SIZES = {
    "one": {"parameters.a": 0.7},
    "long": {"parameters.a": 0.7, "grid.dx": 2**-7, "grid.length": 100, "grid.points": None},
    "sweep": {"sweep.a": "linspace(0.3, 1, 5)"},
}


def case(name):
    problem, method, size, precision = name.split("; ")
    settings = START | PROBLEMS[problem] | METHODS[method] | SIZES[size]
    if size == "long":
        scaled = {
            key: settings[key] / 2**14 for key in ("time.dt", "time.end") if settings.get(key)
        }
        settings |= scaled | ({"grid.length": None} if problem == "layers" else {})
    return settings | {"run.precision": precision}


def names(methods=METHODS, sizes=SIZES):
    return [
        f"{problem}; {method}; {size}; {precision}"
        for problem in PROBLEMS
        for method in methods
        for size in sizes
        for precision in ("double", "single")
        if (problem, method) != ("nonlinear", "exponential")
    ]


def digest(data):
    return hashlib.sha256(data["u"].tobytes()).hexdigest()


def released(name):
    return json.loads((DATA / "bits.json").read_text())[name]


STENCILS = ["explicit", "exponential"]


@pytest.mark.parametrize("method", METHODS)
def test_the_cpu_keeps_its_bits(diff1d, method):
    for name in names([method]):
        assert digest(diff1d.solve(case(name), "run.device=cpu")) == released(name), name


@pytest.mark.gpu
@pytest.mark.parametrize("name", names(STENCILS))
def test_the_gpu_keeps_its_bits(diff1d, name):
    assert digest(diff1d.solve(case(name), "run.device=gpu")) == released(name)


@pytest.mark.gpu
@pytest.mark.parametrize("name", names(["implicit", "implicit, chosen"], ["sweep"]))
def test_implicit_sweeps_keep_their_bits_on_the_gpu(diff1d, name):
    assert digest(diff1d.solve(case(name), "run.device=gpu")) == released(f"{name}; on a gpu")


@pytest.mark.gpu
@pytest.mark.parametrize("name", names(["explicit"], ["long"]))
def test_streaming_keeps_its_bits(diff1d, name):
    cap = {"uniform": "140KB", "periodic": "300KB"}.get(name.split(";")[0], "500KB")
    data = diff1d.solve(case(name), "run.device=gpu", f"run.gpu_memory={cap}")
    assert data["streamed"] == 1 and digest(data) == released(name)


@pytest.mark.mpi
@pytest.mark.slow
@pytest.mark.parametrize("name", [*names(STENCILS, ["long"])[::3], *names(sizes=["sweep"])[::5]])
def test_ranks_keep_their_bits(diff1d, name):
    assert digest(diff1d.solve(case(name), "run.device=cpu", ranks=2)) == released(name)


@pytest.mark.parametrize("name", ["explicit", "implicit", "sweep"])
def test_its_files_resume_extend_and_export(diff1d, name):
    whole = read(DATA / f"{name}.h5")
    diff1d.part.parent.mkdir()
    shutil.copy(DATA / f"{name}.h5.part", diff1d.part)
    diff1d.call("resume", diff1d.part)
    same_rows(read(diff1d.result), whole)

    shutil.copy(DATA / f"{name}.h5", diff1d.result)
    assert len(diff1d.call("export", diff1d.result, "mean").splitlines()) == 1 + whole["mean"].size
    diff1d.call("resume", diff1d.result, "time.end=9")
    same_rows(read(diff1d.result), whole, len(whole["time"]))


def test_its_file_with_an_overflowed_mean_is_not_called_damaged(diff1d):
    shutil.copy(DATA / "overflow.h5", diff1d.folder)
    assert diff1d.call("export", "overflow.h5", "mean").splitlines()[1:] == ["0,inf", "0.2,inf"]
    message = diff1d.call("resume", "overflow.h5", "time.steps=2", status=1)
    assert "too large for double precision" in message


@pytest.mark.unsanitized
def test_a_program_built_against_its_header(tmp_path):
    source = ROOT / "tests/end_to_end/release_1_program.c"
    link = [f"-L{BUILD}", "-ldiff1d", f"-Wl,-rpath,{BUILD}"]
    subprocess.run(["cc", source, f"-I{DATA}", *link], cwd=tmp_path, check=True)
    done = subprocess.run(["./a.out"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == (DATA / "program.txt").read_text()
