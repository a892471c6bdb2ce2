"""The permeation fit of fits.c by SciPy: least_squares around solve_ivp, on the same grid.

Usage: scipy_fit.py DATA METHOD. It prints the seconds, without the imports, and then D. LSODA takes
the Jacobian as a band, and BDF as a sparse tridiagonal matrix.
"""

import sys
import time
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares
from scipy.sparse import diags

Vector: TypeAlias = NDArray[np.float64]
INNER = 199
SPACING = 0.1 / (INNER + 1)
GUESS = np.array([1e-6, 5, 0.5])


def model(parameters: Vector, times: Vector, method: str) -> Vector:
    diffusivity, held, background = parameters
    rate = diffusivity / SPACING**2
    padded = np.zeros(INNER + 2)
    padded[0] = held

    def change(_t: float, u: Vector) -> Vector:
        padded[1:-1] = u
        return np.asarray(rate * (padded[:-2] - 2 * u + padded[2:]))

    jacobian: dict[str, Any] = {"lband": 1, "uband": 1}
    if method == "BDF":
        jacobian = {"jac": diags([rate, -2 * rate, rate], [-1, 0, 1], (INNER, INNER), "csc")}
    solution = solve_ivp(
        change, (0, times[-1]), np.zeros(INNER), method, times, rtol=1e-6, atol=1e-8, **jacobian
    )
    outflow: Vector = diffusivity * solution.y[-1] / SPACING
    return np.asarray(background + outflow * (np.pi / 4) * (60 / 8) * 1e6)


def main(path: str, method: str) -> None:
    began = time.perf_counter()
    times, measured = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
    fit = least_squares(
        lambda scaled: model(scaled * GUESS, times, method) - measured,
        np.ones(3),
        bounds=([0, 0, -np.inf], np.inf),
        diff_step=1e-3,
    )
    print(time.perf_counter() - began, fit.x[0] * GUESS[0], sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
