"""What several test modules share."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np

from jax_ops.checks import samples

TESTS = Path(__file__).parents[1]
FULL = os.environ.get("JAX_OPS_FULL_TESTS") == "1"


def assert_same_bits(got, want, operands=()):
    """The same dtype, shape and bits, but for the sign and payload of a NaN."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    got_bytes, want_bytes = (
        samples.canonical_nans(x.ravel()).view(np.uint8).reshape(x.size, x.itemsize)
        for x in (got, want)
    )
    wrong = np.flatnonzero((got_bytes != want_bytes).any(axis=1))
    cases = [([x.ravel()[i] for x in operands], got.ravel()[i], want.ravel()[i]) for i in wrong[:5]]
    assert not cases, f"{wrong.size} differ; (operands, got, wanted): {cases}"


def assert_within_ulps(got, want, ulps):
    """Of a scalar, in the ULP of its own dtype."""
    unit = float(np.spacing(np.abs(np.asarray(want, got.dtype))))
    assert abs(float(got) - want) <= ulps * unit, f"got {got}, wanted {want}"


def holding_fixed(op, function):
    """`function` of the op's operands, with no gradient in those for which the op refuses one."""
    return lambda *operands: function(
        *(jax.lax.stop_gradient(x) if i in op.fixed else x for i, x in enumerate(operands))
    )


def instructions(function, *operands):
    """The opcodes of the compiled program."""
    text = jax.jit(function).lower(*operands).compile().as_text()
    return set(re.findall(r" = (?:\(.*?\)|\S+) ([a-z-]+)\(", text)) - {
        "parameter",
        "constant",
        "bitcast",
    }


def our_calls(function, *operands):
    """How many calls into our kernels the lowered program has."""
    return jax.jit(function).lower(*operands).as_text().count("custom_call @jax_ops")


_MOVEMENT = """bitcast_convert broadcast_in_dim case concatenate constant custom_call dynamic_slice
dynamic_update_slice gather iota optimization_barrier pad reshape return reverse scatter select
slice sort transpose while"""


def float_work(stablehlo):
    """What this text has XLA do with floats, beyond moving them. A scatter's body counts."""
    lines = [line for line in stablehlo.splitlines() if "TOTALORDER" not in line]  # Those see bits.
    with_floats = "\n".join(line for line in lines if re.search(r"[<x]b?f\d\d", line))
    ops = set(re.findall(r"(?<!#)(?:stablehlo|chlo)\.(\w+)", with_floats)) - set(_MOVEMENT.split())
    return ops | set(re.findall(r"@(lapack_\w+)", with_floats))


@contextlib.contextmanager
def count_compilations():
    """Gives a list, which gets an item for each compilation."""
    found = []

    def listen(event, *_, **__):
        if event.endswith("backend_compile_duration"):
            found.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield found
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def child_environment(**variables):
    """Our environment with these variables, in which a Python can import `support`."""
    environment = os.environ | variables
    folders = filter(None, [str(TESTS), environment.get("PYTHONPATH")])
    return environment | {"PYTHONPATH": os.pathsep.join(folders)}


def run_python(*arguments, timeout=600, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        env=child_environment(**environment),
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
