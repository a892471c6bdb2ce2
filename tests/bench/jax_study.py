"""The study of study.c as a JAX user would write it: Verwer's second-order Rosenbrock method.

diffrax's implicit solvers take a dense Jacobian, so the fair peer calls XLA's tridiagonal solver.
It takes the fewest steps that reach the error, and knows the integral of D. Compiling is not timed.

    jax_study.py MEMBERS ERROR     prints the seconds, then the last member's last profile
"""

import os
import sys
import time
from collections.abc import Callable

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.numpy as jnp

POINTS = 200
END = 0.1
GAMMA = 1 - 0.5**0.5


def solve(a: jax.Array, steps: int) -> jax.Array:
    """The points that move, for D = exp(a u) with u = 1 held before them and a closed far end."""
    behind = jnp.ones(POINTS - 1).at[-1].set(2) * (POINTS - 1) ** 2
    ahead = jnp.ones(POINTS - 1).at[-1].set(0) * (POINTS - 1) ** 2

    def neighbours(values: jax.Array, held: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.append(held, values[:-1]), jnp.append(values[1:], 0)

    def rates(u: jax.Array) -> jax.Array:
        potential = jnp.exp(a * u) / a
        left, right = neighbours(potential, jnp.exp(a) / a)
        return behind * (left - potential) + ahead * (right - potential)

    def step(u: jax.Array, dt: jax.Array) -> tuple[jax.Array, None]:
        weighted = GAMMA * dt * jnp.exp(a * u)
        left, right = neighbours(weighted, jnp.zeros(()))
        bands = -behind * left, 1 + (behind + ahead) * weighted, -ahead * right
        first = jax.lax.linalg.tridiagonal_solve(*bands, rates(u)[:, None])[:, 0]
        again = rates(u + dt * first) - 2 * first
        second = jax.lax.linalg.tridiagonal_solve(*bands, again[:, None])[:, 0]
        return u + dt * (1.5 * first + 0.5 * second), None

    times = END * jnp.linspace(0, 1, steps + 1) ** 4
    last: jax.Array = jax.lax.scan(step, jnp.zeros(POINTS - 1), jnp.diff(times))[0]
    return last


def study(steps: int) -> Callable[[jax.Array], jax.Array]:
    compiled: Callable[[jax.Array], jax.Array] = jax.jit(jax.vmap(lambda a: solve(a, steps)))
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
    run = study(fewest_steps(float(sys.argv[2])))
    members = jnp.linspace(0.5, 2, int(sys.argv[1]))
    run(members).block_until_ready()
    began = time.perf_counter()
    result = run(members).block_until_ready()
    print(time.perf_counter() - began, 1, *result[-1].tolist(), sep="\n")


main()
