import functools
import os
import subprocess
import sys

import pytest

# The workers already fill the cores, so a thread that spins while it waits only holds up another
# test. These must be set before numpy or the library is loaded.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

pytest.register_assert_rewrite("harness")

from harness import BUILD, PROGRAM, ROOT, Diff1d, lacks_cminpack, make  # noqa: E402

# The package of this build, for the tests and for the programs that they start.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join([sys.path[0], *filter(None, [os.getenv("PYTHONPATH")])])


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, not skip, without a GPU")
    parser.addoption("--kills", type=int, default=12, help="how often to kill a run at random")


@functools.cache
def why_no_gpu():
    command = [PROGRAM, "check", ROOT / "configs/classic.ini", "run.device=gpu"]
    return subprocess.run(command, capture_output=True, text=True).stderr.strip()


def pytest_runtest_setup(item):
    if item.get_closest_marker("fit") and lacks_cminpack():
        pytest.skip("built without cminpack")
    if item.get_closest_marker("mpi") and not (BUILD / "diff1d-MPI.so").exists():
        pytest.skip("built without MPI")
    if item.get_closest_marker("gpu") and why_no_gpu():
        (pytest.fail if item.config.getoption("--require-gpu") else pytest.skip)("no GPU")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """The workers share one, since compiling kernels takes most of the GPU tests' time."""
    own = tmp_path_factory.getbasetemp()
    cache = (own.parent if os.getenv("PYTEST_XDIST_WORKER") else own) / "cache"
    cache.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        yield


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The prefix of an installation of this build."""
    prefix = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={prefix}")
    return prefix


@pytest.fixture
def diff1d(tmp_path):
    program = Diff1d(tmp_path)
    yield program
    for process in program.started:
        process.kill()
        process.wait()
    for result in tmp_path.rglob("*.h5*"):
        if result.is_file() and result.stat().st_size > 1 << 24:
            result.unlink()
