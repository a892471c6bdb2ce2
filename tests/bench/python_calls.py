"""Times a repeated solve from Python beside the command. Usage: python_calls.py BUILD SCRATCH"""

import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

CONFIG = """
[parameters]
D = 1
[grid]
length = 1
points = 200
[material]
diffusivity = D
[initial]
u = cos(pi * x)
[time]
end = 0.1
[output]
snapshots = 1
"""


def best_seconds(call: Callable[[], object], number: int) -> float:
    return min(timeit.repeat(call, number=number, repeat=9)) / number


def main(build: Path, scratch: Path) -> None:
    sys.path.insert(0, str(build / "python"))
    import diff1d

    config = scratch / "python_calls.ini"
    config.write_text(CONFIG)
    model = diff1d.Model(config)
    if not abs(model.solve(D=2)["max"][-1] - np.exp(-0.2 * np.pi**2)) < 1e-4:
        sys.exit("the answer is wrong")
    command: list[str | Path] = [build / "diff1d", config, "parameters.D=2", "-f", "-q"]
    command += ["-o", scratch / "python.h5"]
    print(best_seconds(lambda: subprocess.run(command, check=True), 5))
    print(best_seconds(lambda: model.solve(D=2), 200))
    print(best_seconds(lambda: diff1d.solve(config, D=2), 50))


main(Path(sys.argv[1]), Path(sys.argv[2]))
