"""The study of study.c as a JAX user would write it: Verwer's second-order Rosenbrock method.

diffrax's implicit solvers take a dense Jacobian, so the fair peer calls XLA's tridiagonal solver.
It takes the fewest steps that reach the error, and knows the integral of D. Compiling is not timed.

    jax_study.py MEMBERS ERROR     prints the seconds, then the last member's last profile
    jax_study.py MEMBERS           the same for tests/data/sweeps/uptake.ini, and its inflow
"""

import math
import os
import sys
import time
from collections.abc import Callable

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.numpy as jnp

POINTS = 200
END = 0.1
ROWS = 100
GAMMA = 1 - 0.5**0.5

# The arguments of curves() with the fewest points times steps that reach an error of 1e-4, among
# 48 to 180 points, stretches of 3 to 6, 20 to 80 first steps, and powers of 2 to 4.
BEST_FOR_CURVES = 64, 4, 66, 4


def solve(a: jax.Array, x: jax.Array, times: jax.Array) -> tuple[jax.Array, jax.Array]:
    """For D = exp(a u), with u = 1 held at the first point and a closed far end. Gives the last
    profile of the other points, and the inflow after each step."""
    widths = jnp.diff(x)
    volumes = (widths + jnp.append(widths[1:], 0)) / 2
    behind = 1 / (widths * volumes)
    ahead = jnp.append(1 / widths[1:], 0) / volumes

    def neighbours(values: jax.Array, held: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.append(held, values[:-1]), jnp.append(values[1:], 0)

    def rates(u: jax.Array) -> jax.Array:
        potential = jnp.exp(a * u) / a
        left, right = neighbours(potential, jnp.exp(a) / a)
        return behind * (left - potential) + ahead * (right - potential)

    def step(u: jax.Array, dt: jax.Array) -> tuple[jax.Array, jax.Array]:
        weighted = GAMMA * dt * jnp.exp(a * u)
        left, right = neighbours(weighted, jnp.zeros(()))
        bands = -behind * left, 1 + (behind + ahead) * weighted, -ahead * right
        first = jax.lax.linalg.tridiagonal_solve(*bands, rates(u)[:, None])[:, 0]
        again = rates(u + dt * first) - 2 * first
        second = jax.lax.linalg.tridiagonal_solve(*bands, again[:, None])[:, 0]
        u += dt * (1.5 * first + 0.5 * second)
        return u, (jnp.exp(a) - jnp.exp(a * u[0])) / (a * widths[0])

    last, inflows = jax.lax.scan(step, jnp.zeros(widths.size), jnp.diff(times))
    return last, inflows


def study(steps: int) -> Callable[[jax.Array], jax.Array]:
    x = jnp.linspace(0, 1, POINTS)
    times = END * jnp.linspace(0, 1, steps + 1) ** 4
    compiled: Callable[[jax.Array], jax.Array] = jax.jit(jax.vmap(lambda a: solve(a, x, times)[0]))
    return compiled


def curves(
    points: int, stretch: float, first_steps: int, power: float
) -> Callable[[jax.Array], jax.Array]:
    """The steps up to the first row grow as a power, and the later ones go on from their size."""
    x = jnp.sinh(stretch * jnp.linspace(0, 1, points)) / math.sinh(stretch)
    times = [(i / first_steps) ** power for i in range(first_steps + 1)]
    rows = [first_steps - 1]
    for row in range(1, ROWS):
        count = math.ceil(first_steps * ((row + 1) ** (1 / power) - row ** (1 / power)))
        times += [row + (i + 1) / count for i in range(count)]
        rows.append(rows[-1] + count)
    compiled: Callable[[jax.Array], jax.Array] = jax.jit(
        jax.vmap(lambda a: solve(a, x, END / ROWS * jnp.array(times))[1][jnp.array(rows)])
    )
    return compiled


def fewest_steps(error: float) -> int:
    """The error goes as the square of the step, so one trial gives a close first guess."""
    sample = jnp.linspace(0.5, 2, 4)
    exact = study(20000)(sample)

    def error_of(steps: int) -> float:
        return float(jnp.abs(study(steps)(sample) - exact).max())

    steps: int = round(300 * (error_of(300) / error) ** 0.5)
    while error_of(steps) > error:
        steps += 1 + steps // 30
    return steps


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    if jax.default_backend() != "gpu":
        sys.exit("JAX has no GPU")
    is_study = len(sys.argv) > 2
    run = study(fewest_steps(float(sys.argv[2]))) if is_study else curves(*BEST_FOR_CURVES)
    members = jnp.linspace(0.5, 2, int(sys.argv[1]))
    run(members).block_until_ready()
    began = time.perf_counter()
    result = run(members).block_until_ready()
    print(time.perf_counter() - began, *[1] * is_study, *result[-1].tolist(), sep="\n")


main()
