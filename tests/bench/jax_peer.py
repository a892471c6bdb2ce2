"""Print the point updates a second that JAX reaches on the GPU, in double and then in single."""

import os
import sys
import time

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.numpy as jnp

STEPS = 64


def step(_: int, u: jax.Array) -> jax.Array:
    padded = jnp.concatenate([u[1:2], u, u[-2:-1]])
    return u + 0.2 * (padded[2:] - 2 * u + padded[:-2])


def rate(u: jax.Array, unroll: int) -> float:
    solve = jax.jit(lambda start: jax.lax.fori_loop(0, STEPS, step, start, unroll=unroll))
    solve(u).block_until_ready()
    began = time.perf_counter()
    solve(u).block_until_ready()
    return float(u.size * STEPS / (time.perf_counter() - began))


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    if jax.default_backend() != "gpu":
        sys.exit("JAX has no GPU")
    for precision in (jnp.float64, jnp.float32):
        u = jax.random.uniform(jax.random.key(0), (int(sys.argv[1]),), precision)
        print(max(rate(u, unroll) for unroll in (1, 4, 8)))


main()
