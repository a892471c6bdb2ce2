"""Lets pip build the package with make. NVCC, CUDA_ARCH and the like come from the environment."""

import os
import re
import subprocess
from pathlib import Path

from setuptools import Command, Distribution, setup
from setuptools.command.build import build


class BuildWithMake(Command):  # type: ignore[misc]
    """A step of its own, since an editable install hides the failure of a changed build_py."""

    editable_mode = False
    build_lib: str | None = None

    def initialize_options(self) -> None:
        pass

    def finalize_options(self) -> None:
        self.set_undefined_options("build_py", ("build_lib", "build_lib"))

    def run(self) -> None:
        package = Path("python" if self.editable_mode else str(self.build_lib)) / "diff1d"
        command = ["make", f"-j{len(os.sched_getaffinity(0))}", "python", f"PACKAGE={package}"]
        subprocess.run(command, check=True)


class Build(build):  # type: ignore[misc]
    sub_commands = [*build.sub_commands, ("build_with_make", None)]


class WithLibrary(Distribution):  # type: ignore[misc]
    """The wheel holds compiled code, so it is for one platform."""

    def has_ext_modules(self) -> bool:
        return True


class AnyPython(Distribution().get_command_class("bdist_wheel")):  # type: ignore[misc]
    """That code is called through ctypes, so it suits any version of Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


header = Path("include/diff1d.h").read_text()
setup(
    version=re.findall(r'DIFF1D_VERSION "(.*)"', header)[0],
    cmdclass={"build": Build, "build_with_make": BuildWithMake, "bdist_wheel": AnyPython},
    distclass=WithLibrary,
)
