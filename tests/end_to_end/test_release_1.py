"""What worked with release 1.0 keeps working: its results, its files and its C interface."""

import hashlib
import json
import shutil
import subprocess

import numpy as np
import pytest
from harness import BUILD, CPU, GPU, ROOT, SLAB, close, read, same_rows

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
    "layer.b.source": "x * x / 9999",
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


def released(name, file="bits.json"):
    return json.loads((DATA / file).read_text())[name]


STENCILS = ["explicit", "exponential"]
IMPLICIT = ["implicit", "implicit, chosen"]


@pytest.mark.parametrize("method", STENCILS)
def test_the_cpu_keeps_its_bits(diff1d, method):
    for name in names([method]):
        assert digest(diff1d.solve(case(name), "run.device=cpu")) == released(name), name


def norm(data):
    return float(np.sqrt(np.mean(data["u"][-1].astype(float) ** 2)))


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("method", IMPLICIT)
def test_implicit_results_move_only_within_their_error(diff1d, method, device):
    for name in names([method], ["sweep"] if device["run.device"] == "gpu" else SIZES):
        allowed = 2e-4 if "nonlinear" in name else 1e-5 if "chosen" in name else 1e-13
        allowed += 1e-7 * ("single" in name)
        close(norm(diff1d.solve(case(name) | device)), released(name, "norms.json"), allowed)


def chosen(length=1, **keys):
    settings = {"grid.points": 101, "grid.length": length, "material.diffusivity": 1}
    settings |= {"time.method": "implicit", "time.end": 1, "output.snapshots": 4}
    return settings | {name.replace("_", ".", 1): value for name, value in keys.items()}


TOLERANCES = [1e-3, 1e-4, 1e-6, 1e-8]
CHOSEN = {
    "linear": chosen(3, left_value=1),
    "uptake": chosen(3, left_value=1, material_diffusivity="exp(2 * u)"),
    "porous": chosen(5, initial_u="max(0, 1 - x^2)", material_diffusivity="2 * u"),
    "wave": chosen(30, initial_u="1 / (1 + exp(x - 5))", material_source="u - u^2", time_end=8),
    "driven": chosen(left_h=20, left_ambient="sin(20 * t)"),
    "switched": chosen(left_flux="mod(t, 0.3) < 0.1", right_value="abs(t - 0.4)"),
    "radiating": chosen(initial_u=1, right_flux="3^4 - u^4", time_end=0.1),
    "ignition": chosen(material_source="3 * exp(u / (1 + 0.2 * u))", right_value=0),
}


def errors_in_time(diff1d, name):
    """At each tolerance, the largest in any profile, against the same grid solved tightly."""
    exact = diff1d.solve(CHOSEN[name], "time.tolerance=1e-12")["u"]
    runs = (diff1d.solve(CHOSEN[name], f"time.tolerance={each}")["u"] for each in TOLERANCES)
    return [float(np.abs(u - exact).max()) for u in runs]


@pytest.mark.parametrize("name", CHOSEN)
def test_a_tolerance_gives_no_larger_an_error(diff1d, name):
    close(errors_in_time(diff1d, name), 0, released(name, "errors.json"))


@pytest.mark.gpu
@pytest.mark.parametrize("name", names(STENCILS))
def test_the_gpu_keeps_its_bits(diff1d, name):
    assert digest(diff1d.solve(case(name), "run.device=gpu")) == released(name)


@pytest.mark.gpu
@pytest.mark.parametrize("name", names(["explicit"], ["long"]))
def test_streaming_keeps_its_bits(diff1d, name):
    cap = {"uniform": "140KB", "periodic": "300KB"}.get(name.split(";")[0], "500KB")
    data = diff1d.solve(case(name), "run.device=gpu", f"run.gpu_memory={cap}")
    assert data["streamed"] == 1 and digest(data) == released(name)


@pytest.mark.mpi
@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*names(STENCILS, ["long"])[::3], *names(STENCILS, ["sweep"])[::3]]
)
def test_ranks_keep_their_bits(diff1d, name):
    assert digest(diff1d.solve(case(name), "run.device=cpu", ranks=2)) == released(name)


@pytest.mark.parametrize("name", ["explicit", "implicit", "sweep"])
def test_its_files_resume_extend_and_export(diff1d, name):
    whole = read(DATA / f"{name}.h5")
    diff1d.part.parent.mkdir()
    shutil.copy(DATA / f"{name}.h5.part", diff1d.part)
    diff1d.call("resume", diff1d.part)
    if name == "implicit":
        close(read(diff1d.result)["u"], whole["u"], 1e-4 * np.ptp(whole["u"]))
    else:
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
