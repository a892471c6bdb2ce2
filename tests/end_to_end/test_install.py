"""Installing, the source archive, and the library."""

import os
import re
import subprocess
import tarfile

import pytest
from harness import BUILD, ROOT, SLAB, close, ini, make, read

pytestmark = pytest.mark.unsanitized


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_a_staged_installation_is_removed_again(tmp_path):
    stage = tmp_path / "a stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/d")
    assert {"bin/diff1d", "share/man/man1/diff1d.1", "lib/libdiff1d.so.1"} < files(stage / "opt/d")
    assert "prefix=/opt/d\n" in (stage / "opt/d/lib/pkgconfig/diff1d.pc").read_text()
    (stage / "opt/d/bin/other").touch()
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/d")
    assert files(stage) == {"opt/d/bin/other"}


@pytest.mark.slow
def test_the_archive_builds_and_its_program_outlives_the_source(tmp_path):
    make("dist", f"BUILD={tmp_path}")
    with tarfile.open(next(tmp_path.glob("diff1d-*.tar.gz"))) as archive:
        archive.extractall(tmp_path / "source")
    source = next((tmp_path / "source").iterdir())
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    output(
        "make",
        "install",
        "NVCC=",
        "MPICC=",
        "CAIRO=",
        "CFLAGS=-O0",
        "LDCONFIG=:",
        f"PREFIX={tmp_path}",
        cwd=source,
        env=env,
    )
    (tmp_path / "source").rename(tmp_path / "gone")
    program = tmp_path / "bin/diff1d"
    (tmp_path / "steel.ini").write_text(output(program, "example", "carburising"))
    output(program, "steel.ini", cwd=tmp_path)
    close(read(tmp_path / "output/steel.h5")["max"][-1], 0.776, 1e-3)
    done = subprocess.run([program, "plot", "output/steel.h5"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 2 and b"built without cairo" in done.stderr


@pytest.mark.gpu
def test_the_installed_program_compiles_formulas(tmp_path, installed):
    (tmp_path / "a.ini").write_text(ini(SLAB | {"material.diffusivity": "1 + u / 7"}))
    output(installed / "bin/diff1d", "a.ini", "run.device=gpu", cwd=tmp_path)
    data = read(tmp_path / "output/a.h5")
    assert data["device"] == "gpu" and 0 < data["u"][-1, 49] < 1


@pytest.mark.parametrize(
    "line, offered",
    [
        ("diff1d co", "converge"),
        ("diff1d example ca", "carburising"),
        ("diff1d run a.ini time.to", "time.tolerance="),
        ("diff1d run --f", "--force"),
        ("diff1d export a.h5 --f", "--force"),
        ("diff1d plot a.h5 --f", "--from --force"),
        ("diff1d run -f r", ""),
        ("diff1d run a.ini output.file = o", ""),
        ("diff1d a.ini grid.poi", "grid.points="),
    ],
)
def test_completion(installed, line, offered):
    script = f"""source {installed}/share/bash-completion/completions/diff1d
        COMP_WORDS=({line}) COMP_CWORD={len(line.split()) - 1}
        _diff1d {installed}/bin/diff1d {line.split()[-1]} {line.split()[-2]}
        echo "${{COMPREPLY[@]}}" """
    assert output("bash", "-c", script).strip() == offered


@pytest.mark.parametrize("library, dynamic", [("libdiff1d.a", "-g"), ("libdiff1d.so", "-D")])
def test_the_library_exports_its_header_and_nothing_else(library, dynamic):
    header = re.sub("//.*", "", (ROOT / "include/diff1d.h").read_text())
    declared = {
        name for name in re.findall(r"(diff1d_\w+)\(", header) if not name.endswith("_handler")
    }
    exported = output("nm", dynamic, "--defined-only", "-j", BUILD / library).split()
    assert {name for name in exported if not name.endswith(":")} == declared


def test_the_library_neither_prints_nor_exits_nor_takes_signals():
    needed = output("nm", "--undefined-only", "-j", BUILD / "libdiff1d.a").split()
    assert "malloc" in needed
    assert not {
        "exit",
        "_exit",
        "_Exit",
        "signal",
        "sigaction",
        "stdout",
        "stderr",
        "puts",
        "printf",
        "__printf_chk",
        "putchar",
        "perror",
        "abort",
    } & set(needed)


def test_a_static_link(tmp_path, installed):
    example = re.search(r"```c\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)[1]
    (tmp_path / "half.c").write_text(example)
    flags = output(
        "pkg-config", "--static", "--cflags", "--libs", installed / "lib/pkgconfig/diff1d.pc"
    )
    output("cc", "half.c", *flags.replace("-ldiff1d", "-l:libdiff1d.a").split(), cwd=tmp_path)
    assert output("./a.out", cwd=tmp_path) == "half full by t = 0.2\n"
