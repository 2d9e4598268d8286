"""Measures the constants of the cost model, and writes them to jax_ops/fusion/savings.py.

Run it with the newest jax, on a machine that is idle. It compares CPU time, summed over threads, so
that the constants do not depend on the number of cores. It takes about a minute.
"""

import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import jax_ops as jo
from jax_ops.cli.machine import describe_machine
from jax_ops.fusion import costs

OUTPUT = Path(__file__).resolve().parents[1] / "jax_ops" / "fusion" / "savings.py"

SIDE = 384  # Arrays of this side fit the last cache, and are worth threads.
TURNS = 2000
ROUNDS = 5
ROUND_NANOSECONDS = 30e6  # Another thread's time is counted only every few milliseconds.

Program = Callable[[Array], Any]

UNARY = "acos asin asinh atan atanh cbrt cos cosh digamma erf erf_inv erfc exp exp2 expm1 lgamma"
UNARY += " bessel_i0e bessel_i1e log log1p logistic rsqrt sin sinh tan tanh"


def indices(x: Array) -> Array:
    return (x.ravel() * SIDE).astype(np.int32)


# For each primitive, a program in which it works on every element of x, which lies in (0.1, 0.9).
ON_ARRAYS: dict[str, Program] = {name: getattr(lax, name) for name in UNARY.split()} | {
    "acosh": lambda x: lax.acosh(x + 1),
    "atan2": lambda x: lax.atan2(x, 1 - x),
    "igamma": lambda x: lax.igamma(10 * x, 10 * (1 - x)),
    "igamma_grad_a": lambda x: lax.igamma_grad_a(10 * x, 10 * (1 - x)),
    "igammac": lambda x: lax.igammac(10 * x, 10 * (1 - x)),
    "log2": jnp.log2,
    "polygamma": lambda x: lax.polygamma(jnp.full_like(x, 2), x),
    "pow": lambda x: lax.pow(x, 1 - x),
    "regularized_incomplete_beta": lambda x: lax.betainc(10 * x, 10 * (1 - x), x * x),
    "rem": lambda x: lax.rem(x, 0.1 * x * x),
    "zeta": lambda x: lax.zeta(x + 2, x),
    "argmax": lambda x: jnp.argmax(x, 1),
    "concatenate": lambda x: x + jnp.roll(x, 1, 0) * jnp.roll(x, 1, 1) / 2,
    "gather": lambda x: x[0].at[indices(x)].get(mode="clip"),
    "random_bits": lambda x: jax.random.uniform(jax.random.key(indices(x)[0]), x.shape, x.dtype),
    "reduce_max": lambda x: (x * (1 - x)).max(1),
    "reduce_sum": lambda x: (x * (1 - x)).sum(1),
    "scatter-add": lambda x: x[0].at[indices(x)].add(x.ravel(), mode="drop"),
    "transpose": lambda x: x + x.T,
}


def looped(step: Program, part: Any) -> Program:
    return lambda x: lax.fori_loop(0, TURNS, lambda _, y: step(y), x[part])


# For each: a loop, and how many times it does that thing in a turn.
IN_LOOPS: dict[str, tuple[Program, int]] = {
    "step of tiny loop": (looped(lambda y: (y * y + 0.25) * 0.5 - 0.1, np.s_[0, :3]), 4),
    "step of loop": (looped(lambda y: (y * y + y.sum(0)) / (y.max() + 99), np.s_[:12, :12]), 6),
    "product of tiny loop": (looped(lambda y: y @ y @ y.T * 0.01 + 0.3, np.s_[:2, :2]), 2),
    "function of scalars": (looped(lambda y: jnp.exp(-y), np.s_[0, 0]), 1),
    "small factorization": (
        looped(lambda y: jnp.linalg.cholesky(y + jnp.eye(3, dtype=y.dtype)), np.s_[:3, :3]),
        1,
    ),
}


def nanoseconds(function: Callable[..., Any], x: Array) -> float:
    compiled = jax.jit(function).lower(x).compile()
    times = []
    for _ in range(ROUNDS):
        start, count = time.process_time_ns(), 0
        while time.process_time_ns() - start < ROUND_NANOSECONDS:
            jax.block_until_ready(compiled(x))
            count += 1
        times.append((time.process_time_ns() - start) / count)
    return statistics.median(times)


def saving(program: Program, x: Array) -> float:
    with mock.patch.object(costs, "is_worth_compiling", return_value=True):
        return nanoseconds(program, x) - nanoseconds(jo.fuse(program), x)


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    np.empty(31 << 20, np.uint8)  # See jax_ops/timing.py.
    numbers = np.random.default_rng(0).uniform(0.1, 0.9, (SIDE, SIDE))
    single, double = (jnp.asarray(numbers, dtype) for dtype in (np.float32, np.float64))

    lines = [
        '"""Written by tools/calibrate.py: XLA\'s time less ours, in nanoseconds of a CPU.',
        "",
        *describe_machine().splitlines(),
        '"""',
        "",
        "# For each element of a primitive, in float32 and in float64.",
        "PER_ELEMENT = {",
    ]
    for name, program in sorted(ON_ARRAYS.items()):
        found = (saving(program, x) / x.size for x in (single, double))
        lines.append(f'    "{name}": ({", ".join(f"{x:.2f}" for x in found)}),')
    lines += ["}", "", "# For each of these inside a loop."]
    for name, (program, count) in IN_LOOPS.items():
        each = saving(program, double) / TURNS / count
        lines.append(f"{name.upper().replace(' ', '_')} = {each:.1f}")

    call = nanoseconds(looped(functools.partial(jo.add, 1.0), np.s_[0, :3]), double) / TURNS
    barrier: Program = lax.optimization_barrier
    stored = nanoseconds(lambda x: jo.negative(barrier(x + 1)), double) - nanoseconds(
        jo.negative, double
    )
    lines += [
        "",
        "# What one of our calls takes, and a byte that is stored between XLA's work and ours.",
    ]
    lines += [f"CALL = {call:.1f}", f"STORED_BYTE = {stored / double.nbytes:.3f}", ""]
    OUTPUT.write_text("\n".join(lines))


if __name__ == "__main__":
    main()
