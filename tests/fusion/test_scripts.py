"""Unchanged scripts on other people's libraries, under `python -m jax_ops run --strict`."""

import platform

import jax
import numpy as np
import pytest

import library_programs
from jax_ops import _native
from support.helpers import FULL, assert_same_bits, float_work, run_python

SLOW = ("dense_mass_nuts", "ensemble_gradient", "least_squares_fit")
ISAS = _native.available_isas()
# XLA's own code must vary too, or arithmetic that escaped to it would go unseen.
XLA_ISAS = {"baseline": "SSE4_2", "avx2": "AVX2"} if platform.machine() == "x86_64" else {}


def results_of(name, folder, *launcher, **environment):
    process = run_python(
        *launcher, library_programs.__file__, name, folder / "results.npz", **environment
    )
    assert process.returncode == 0, process.stderr
    with np.load(folder / "results.npz") as arrays:
        return list(arrays.values())


def strict_results_of(name, folder, isa):
    return results_of(
        name,
        folder,
        *("-m", "jax_ops", "run", "--strict"),
        JAX_OPS_ISA=isa,
        XLA_FLAGS=f"--xla_cpu_max_isa={XLA_ISAS[isa]}" if isa in XLA_ISAS else "",
        JAX_DUMP_IR_TO=str(folder / isa),
    )


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "name", [name for name in library_programs.PROGRAMS if FULL or name not in SLOW]
)
def test_a_script_is_right_and_has_the_same_bits_on_each_instruction_set(name, tmp_path):
    is_doubtful = name == "flax_cnn" and jax.__version_info__ >= (0, 12, 2)
    if is_doubtful and run_python("-c", "from flax import nnx").returncode:
        pytest.skip("Flax 0.12.12 and earlier cannot be imported beside this JAX")
    first, *others = ISAS if FULL else dict.fromkeys([ISAS[0], ISAS[-1]])
    ours = strict_results_of(name, tmp_path, first)

    modules = [path.read_text() for path in (tmp_path / first).glob("*.mlir")]
    assert any("custom_call @jax_ops" in text for text in modules)
    assert not set().union(*map(float_work, modules))

    for got, want in zip(ours, results_of(name, tmp_path), strict=True):
        assert np.isfinite(got).all()
        tolerance = 1e-4 if got.dtype == np.float32 else 1e-6
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * abs(want).max())

    for isa in others:
        for got, want in zip(strict_results_of(name, tmp_path, isa), ours, strict=True):
            assert_same_bits(got, want)
