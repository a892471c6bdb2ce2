"""Every config, command and program that the manual shows is run, page by page, in order.

A block of ini or C is saved under the name in its first line. In a console block, `...` stands for
any text.
"""

import os
import re
import subprocess
import sys

import pytest
from harness import BUILD, MPIRUN, ROOT, lacks_cminpack

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Building is tested elsewhere, so here `make` only checks that it has the target.
SHELL = f"""
make() {{ grep -q "^$1:.*##" {ROOT}/Makefile {ROOT}/*/*.mk; }}
mpirun() {{ command {" ".join(MPIRUN)} "$@"; }}
srun() {{ [[ $2 == --cpus-per-task=* ]]; shift 2; mpirun -n 2 "$@"; }}
"""


def shell(command, folder, installed):
    env = os.environ | {
        "PATH": f"{installed}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{installed}/lib/pkgconfig",
        "LD_LIBRARY_PATH": f"{installed}/lib",
    }
    return subprocess.run(
        ["bash", "-ec", SHELL + command],
        cwd=folder,
        env=env,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(sh|console|python)", page.read_text())],
    ids=lambda page: page.name,
)
def test_what_a_page_shows(page, tmp_path, installed):
    text = page.read_text()
    for word, plugin in (("mpirun -n", "MPI"), ("diff1d plot", "cairo")):
        if word in text and not (BUILD / f"diff1d-{plugin}.so").exists():
            pytest.skip(f"built without {plugin}")
    if re.search(r"^(\$ |build/)?diff1d fit ", text, re.M) and lacks_cminpack():
        pytest.skip("built without cminpack")
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    (tmp_path / "build").symlink_to(BUILD)
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M):
        if language in ("ini", "c"):
            (tmp_path / re.search(r"\w+\.\w+", block)[0]).write_text(block)
        elif language == "python":
            subprocess.run([sys.executable, "-c", block], cwd=tmp_path, check=True)
        elif language == "sh":
            done = shell(block, tmp_path, installed)
            assert done.returncode == 0, done.stdout
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M):
                done = shell(command, tmp_path, installed)
                assert re.fullmatch(
                    re.escape(shown).replace(r"\.\.\.", ".*"), done.stdout, re.S
                ), done.stdout
                assert done.returncode == (2 if re.match("diff1d: (?!warning)", shown) else 0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
        ]


def test_every_key_and_command_is_documented(diff1d):
    keys = set(re.findall(r"^    ([a-z_]+)", diff1d.call("run", "--help"), re.M))
    commands = re.findall(r"^  diff1d (\w+)", diff1d.call("--help"), re.M)
    reference = (ROOT / "docs/config.md").read_text()
    manual = (ROOT / "packaging/diff1d.1").read_text()
    assert len(keys) > 30 and {key for key in keys if f"`{key}`" not in reference} == set()
    assert len(commands) == 10
    for command in commands:
        assert f"`diff1d {command}" in reference and re.search(
            rf"^\.B\w? {command}\b", manual, re.M
        )
        assert f"Usage: diff1d {command}" in diff1d.call(command, "--help")
