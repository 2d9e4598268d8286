"""A short tour: values, gradients, speed and error beside jax.numpy, and the same bits."""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jax_ops as jo
from jax_ops.checks import digest, samples
from jax_ops.cli.machine import describe_machine
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from jax_ops.timing import race

Function = Callable[..., Any]

_SIZE = 2**20
_RACED = ("tan", "sin", "atan2", "pow", "cbrt", "tanh", "log", "exp")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(args: argparse.Namespace) -> int:
    print(describe_machine())
    _show_values()
    _show_speed_and_error()
    _show_the_same_bits()
    return 0


def _show_values() -> None:
    row = "{:<28}{:>18}{:>18}{:>18}"
    print("\n" + row.format("float32", "jax_ops", "jax.numpy", "in float64"))
    cases: list[tuple[str, Function, Function, Function, float]] = [
        ("tanh(6.9)", jo.tanh, jnp.tanh, np.tanh, 6.9),
        ("log(1e-40)", jo.log, jnp.log, np.log, 1e-40),
        ("grad(tan)(1.5)", jax.grad(jo.tan), jax.grad(jnp.tan), lambda x: np.cos(x) ** -2, 1.5),
        ("grad(tanh)(10)", jax.grad(jo.tanh), jax.grad(jnp.tanh), lambda x: np.cosh(x) ** -2, 10),
        ("grad(expm1)(-30)", jax.grad(jo.expm1), jax.grad(jnp.expm1), np.exp, -30),
    ]
    for label, ours, theirs, exact, number in cases:
        x = np.float32(number)
        values = (ours(x), theirs(x), exact(float(x)))
        print(row.format(label, *(f"{float(value):.9g}" for value in values)))


def _show_speed_and_error() -> None:
    row = "{:<28}{:>18}{:>18}{:>18}"
    print("\n" + row.format(f"{_SIZE:,} float32", "our worst ULP", "jax.numpy's", "speed-up"))
    cases = [(name, OPS[name], [OPS[name].function, OPS[name].reference]) for name in _RACED]
    gradients = [jax.vmap(jax.grad(f)) for f in (jo.tan, jnp.tan)]
    for label, op, functions in [*cases, ("jit(vmap(grad(tan)))", OPS["tan"], gradients)]:
        operands = samples.typical_operands(op, dtypes.FLOAT32, _SIZE)
        wide = [x.astype(np.float64) for x in operands]
        exact = getattr(np, label)(*wide) if label in _RACED else np.cos(*wide) ** -2
        ulp = np.spacing(np.abs(exact).astype(np.float32))
        calls = [functools.partial(jax.jit(f), *map(jnp.asarray, operands)) for f in functions]
        errors = [f"{np.max(np.abs(np.asarray(call()) - exact) / ulp):.2f}" for call in calls]
        print(row.format(label, *errors, f"{race(calls[0], calls[1]).speedup:.1f}x"))
    print("\n0.50 ULP is correctly rounded. A speed-up under 1x means that XLA is faster.")


def _chaotic_network() -> Array:
    """Plain jax.numpy, in which a last bit that differs soon changes every digit."""
    weights = jnp.sin(jnp.arange(64 * 64, dtype=jnp.float32) ** 2).reshape(64, 64)

    def step(_: int, x: Array) -> Array:
        return jnp.tanh(weights @ (x - jnp.mean(x)))

    final: Array = jax.lax.fori_loop(0, 1000, step, weights[0])
    return final


def _show_the_same_bits() -> None:
    plain = _chaotic_network()
    with jo.fusing(strict=True):
        strict = _chaotic_network()
    print("\nThe hash of a chaotic jax.numpy program's result:")
    print(f"  {digest.hash_of([plain])}  as it is, which depends on the machine")
    print(f"  {digest.hash_of([strict])}  under `with jo.fusing(strict=True):`, as in the README")
