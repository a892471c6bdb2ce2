"""The curves of tests/data/sweeps, solved without diff1d: finite volumes on two graded grids, BDF,
and Richardson's extrapolation.

    scipy_curves.py uptake|desorption VALUE...    prints each member's inflow at 100 even times
"""

import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp
from scipy.sparse import diags

Array = NDArray[np.float64]
ROWS = 100


def grid(length: float, intervals: int, power: int) -> tuple[Array, Array]:
    """The intervals' widths, and the volumes of the points after the first, which is held."""
    widths = np.diff(length * np.linspace(0, 1, intervals + 1) ** power)
    return widths, (widths + np.append(widths[1:], 0)) / 2


def integrate(
    rates: Callable[[float, Array], Array], start: Array, end: float, band: int, least: float
) -> tuple[Array, Array]:
    times = np.linspace(0, end, ROWS + 1)[1:]
    pattern = diags([1.0] * (2 * band + 1), range(-band, band + 1), (start.size, start.size))
    options = {"rtol": 1e-8, "atol": least, "jac_sparsity": pattern, "first_step": 1e-13 * end}
    solution = solve_ivp(rates, (0, end), start, "BDF", times, **options)
    if not solution.success:
        sys.exit(solution.message)
    return times, solution.y.T


def uptake(a: float, intervals: int) -> Array:
    widths, volumes = grid(1, intervals, 2)

    def flows(u: Array) -> Array:
        return np.append(-np.diff(np.exp(a * np.append(1, u)) / a) / widths, 0)

    rows = integrate(lambda _, u: -np.diff(flows(u)) / volumes, np.zeros(intervals), 0.1, 1, 1e-11)
    return np.array([flows(u)[0] for u in rows[1]])


def desorption(energy: float, intervals: int) -> Array:
    widths, volumes = grid(1e-6, intervals, 3)
    densities = np.array([1.3e-3, 4e-4])

    def thermal(t: float) -> float:
        return 8.617333262e-5 * (300 + 8 * t)

    def flows(t: float, u: Array) -> Array:
        diffusivity = 4.1e-7 * np.exp(-0.39 / thermal(t))
        return np.append(-diffusivity * np.diff(np.append(0, u)) / widths, 0)

    def rates(t: float, y: Array) -> Array:
        u, traps = y[::3], y.reshape(-1, 3)[:, 1:]
        caught = 5.6e12 * np.exp(-0.39 / thermal(t)) * u[:, None] * (densities - traps)
        caught -= 1e13 * np.exp(-np.array([energy, 1.4]) / thermal(t)) * traps
        return np.column_stack([-np.diff(flows(t, u)) / volumes - caught.sum(1), caught]).ravel()

    times, rows = integrate(rates, np.tile([0, *densities], intervals), 100, 3, 1e-17)
    return np.array([flows(t, y[::3])[0] for t, y in zip(times, rows, strict=True)])


def main() -> None:
    curve = {"uptake": uptake, "desorption": desorption}[sys.argv[1]]
    for value in map(float, sys.argv[2:]):
        print(*(4 * curve(value, 200) - curve(value, 100)) / 3, sep="\n")


if __name__ == "__main__":
    main()
