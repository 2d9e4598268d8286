"""Compiled code has the engine's bits, on random programs with loops."""

from unittest import mock

import jax
import numpy as np
import pytest

import jax_ops as jo
from jax_ops import _native
from jax_ops.compiler import machine
from support.array_programs import SHAPES, random_program
from support.compiling import always_compiling, by_engine, compiled
from support.helpers import FULL, assert_same_bits, run_python

SEEDS = range(1000 if FULL else 2 * len(SHAPES))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_has_the_bits_of_the_engine(seed, x64):
    function, args = random_program(seed)
    got = compiled(function, *args, calls=None)
    for ours, theirs in zip(got, by_engine(function, *args), strict=True):
        assert_same_bits(ours, theirs)


@pytest.mark.parametrize("seed", SEEDS[8::8])
def test_the_vectors_of_avx512_give_the_same_bits_on_any_cpu(seed, x64):
    """LLVM splits a vector that is wider than the registers."""
    function, args = random_program(seed)
    with mock.patch.dict(machine._LANES, {_native.active_isa(): 16}):
        got = compiled(function, *args, calls=None)
    for ours, theirs in zip(got, compiled(function, *args, calls=None), strict=True):
        assert_same_bits(ours, theirs)


_HASHES = """
import hashlib, jax, numpy as np
from support.array_programs import random_program
from support.compiling import compiled
jax.config.update("jax_enable_x64", True)
for seed in {seeds}:
    function, args = random_program(seed)
    found = [np.where(np.isnan(x), np.nan, x) for x in compiled(function, *args, calls=None)]
    print(hashlib.sha256(b"".join(x.tobytes() for x in found)).hexdigest())
"""


def test_every_instruction_set_gives_the_same_bits():
    script = _HASHES.format(seeds=range(200) if FULL else range(4, 32, 5))
    runs = [run_python("-c", script, JAX_OPS_ISA=isa) for isa in _native.available_isas()]
    for run in runs:
        assert (run.returncode, run.stderr, run.stdout) == (0, "", runs[0].stdout)


@pytest.mark.filterwarnings("ignore:Some donated buffers")
@pytest.mark.parametrize("seed", SEEDS[::7])
def test_donated_arguments_may_be_overwritten(seed, x64):
    function, args = random_program(seed)
    want = compiled(function, *args, calls=None)
    with always_compiling():
        got = jo.fuse(function, strict=True, donate_argnums=(1, 2))(*map(jax.numpy.array, args))
    for ours, theirs in zip(got, want, strict=True):
        assert_same_bits(ours, np.asarray(theirs))
