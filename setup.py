"""Lets pip build the package with make. NVCC, CUDA_ARCH and the like come from the environment."""

import os
import re
import subprocess
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py


class BuildWithMake(build_py):  # type: ignore[misc]
    def run(self) -> None:
        package = Path("python" if self.editable_mode else self.build_lib) / "diff1d"
        command = ["make", f"-j{len(os.sched_getaffinity(0))}", "python", f"PACKAGE={package}"]
        subprocess.run(command, check=True)


class WithLibrary(Distribution):  # type: ignore[misc]
    """The wheel holds compiled code, so it is for one platform."""

    def has_ext_modules(self) -> bool:
        return True


header = Path("include/diff1d.h").read_text()
setup(
    version=re.findall(r'DIFF1D_VERSION "(.*)"', header)[0],
    cmdclass={"build_py": BuildWithMake},
    distclass=WithLibrary,
)
