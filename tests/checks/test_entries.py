"""Every op has one record and one entry, and each kind of entry does what it says."""

import dataclasses

import jax
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks.accuracy import arrays
from jax_ops.checks.accuracy.complex_definitions import COMPLEX_DEFINITIONS
from jax_ops.checks.catalog import ARRAY_ENTRIES, ELEMENTWISE_ENTRIES, STRICT_ENTRIES
from jax_ops.checks.entries.products import EXACT_ENTRIES
from jax_ops.core import dtypes
from jax_ops.ops import ALL_OPS
from support.helpers import FULL, our_calls, run_python


def test_every_public_op_has_a_record():
    """Aliases share a function, and so its name. What is left computes nothing by itself."""
    names = {getattr(jo, name).__name__ for name in jo.__all__}
    others = {name for name in names if getattr(jo, name).__module__.startswith("jax_ops.fusion")}
    others |= {"View", "as_strided", "contiguous", "view", "export_checks"}
    names |= {f"{name}_logpmf" for name in jo.stats.__all__}
    assert names - others == ALL_OPS.keys() - {"gelu_tanh"}  # That one is an option of `gelu`.


def test_every_record_has_one_entry():
    entries = [x for x in (*ELEMENTWISE_ENTRIES, *ARRAY_ENTRIES) if x not in EXACT_ENTRIES]
    assert sorted(entry.name for entry in entries) == sorted(ALL_OPS)
    assert all(entry.op is ALL_OPS[entry.name] for entry in entries)


@pytest.mark.parametrize("entry", [e for e in ELEMENTWISE_ENTRIES if e.op.kernel], ids=str)
def test_an_elementwise_entry_has_an_oracle_for_each_dtype(entry):
    for dtype in entry.dtypes:
        if entry.op.bound is None or dtype not in dtypes.INEXACT:
            assert entry.in_numpy
        elif dtype in dtypes.COMPLEX:
            assert entry.name in COMPLEX_DEFINITIONS
        else:
            assert entry.definition


@pytest.mark.sampled(3)
@pytest.mark.parametrize("entry", ARRAY_ENTRIES, ids=str)
def test_an_array_op_keeps_the_bound_of_its_record(entry):
    sample = dtypes.INEXACT if FULL else (dtypes.FLOAT32, dtypes.COMPLEX[1])
    for dtype in (dtype for dtype in sample if dtype in entry.dtypes):
        assert arrays.worst_errors(entry, dtype, 100).ours <= arrays.bound_of(entry, dtype)


@pytest.mark.parametrize("entry", ARRAY_ENTRIES, ids=str)
def test_its_oracle_catches_a_planted_bit(entry):
    def faulty(*operands, **options):
        result = np.array(entry.op.function(*operands, **options))
        result.reshape(-1).view(np.uint32)[0] ^= 2
        return result

    planted = dataclasses.replace(
        entry,
        op=dataclasses.replace(entry.op, function=faulty),
        measured=lambda dtype, terms: [next(iter(entry.measured(dtype, terms)))],
    )
    errors = arrays.worst_errors(planted, dtypes.FLOAT32, 100)
    assert errors.ours > arrays.bound_of(entry, dtypes.FLOAT32)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("entry", STRICT_ENTRIES, ids=str)
def test_the_timed_trials_of_a_strict_entry_have_labels_and_trace(entry):
    trials = list(entry.timed(entry.dtypes[0]))
    assert trials
    for trial in trials:
        assert trial.label
        assert jax.eval_shape(entry.stock(trial), *trial.operands)


def test_a_strict_entry_runs_in_our_kernels_and_its_rival_does_not():
    (entry,) = (entry for entry in STRICT_ENTRIES if entry.name == "dot_general")
    trial = next(iter(entry.digested(dtypes.FLOAT32)))
    assert our_calls(entry.ours(trial), *trial.operands) > 0
    assert our_calls(entry.stock(trial), *trial.operands) == 0


def test_the_digests_and_the_benchmark_need_no_optional_package():
    script = """
import sys, jax_ops.cli.bench, jax_ops.cli.digest
assert not {"gmpy2", "matplotlib"} & sys.modules.keys()
"""
    done = run_python("-c", script)
    assert done.returncode == 0, done.stderr
