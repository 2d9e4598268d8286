"""Registers the FFI handlers with XLA."""

import os
import re
from pathlib import Path

import jax
from jaxlib.version import __version__ as jaxlib_version

from jax_ops import _native
from jax_ops.native import cuda

ELEMENTWISE = "jax_ops_elementwise"
REDUCE, SEGMENT_SUM, CUMSUM = "jax_ops_reduce", "jax_ops_segment_sum", "jax_ops_cumsum"
EXACT_PRODUCT, EXACT_MERGE = "jax_ops_exact_product", "jax_ops_exact_merge"
ROWS = "jax_ops_rows"
MAP_REDUCE = "jax_ops_map_reduce"
PRODUCT, LONG_PRODUCT = "jax_ops_product", "jax_ops_long_product"
PARTIAL_SUM, PARTIAL_SEGMENT_SUM = "jax_ops_partial_sum", "jax_ops_partial_segment_sum"
MERGE_SUMS, PRODUCT_RELAY = "jax_ops_merge_sums", "jax_ops_product_relay"

# For each target, the CPU's handler, and CUDA's by stage.
HANDLERS = _native.handlers()

# Only CUDA has this one, and no exported program holds it.
NEST = "jax_ops_nest"


def export_checks() -> list[jax.export.DisabledSafetyCheck]:
    """The `disabled_checks` that let `jax.export.export` keep our calls in an artifact.

    Use it as `jax.export.export(jax.jit(f), disabled_checks=jax_ops.export_checks())`. This and
    every later version of jax_ops can run that artifact, once it is imported. A correctly rounded
    result has the same bits in all of them.

    Returns:
      One `DisabledSafetyCheck.custom_call` for each of our targets. Every other check stays on.
    """
    return [jax.export.DisabledSafetyCheck.custom_call(name) for name in HANDLERS]


def check_ffi_version(built: tuple[int, int], header: str) -> None:
    """Handlers newer than jaxlib would fail its whole CPU backend, in some later call."""
    major, minor = map(int, re.findall(r"#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)", header))
    if major != built[0] or minor < built[1]:
        raise ImportError(
            f"jax_ops was built for XLA's FFI {built[0]}.{built[1]}, but jaxlib "
            f"{jaxlib_version} has {major}.{minor}. Upgrade jax and jaxlib, or reinstall "
            "jax_ops with `pip install --force-reinstall --no-cache-dir`, with build isolation."
        )


def register() -> None:
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text(encoding="utf-8")
    check_ffi_version(_native.FFI_API_VERSION, header)
    _native.active_isa()  # A bad JAX_OPS_ISA fails here, rather than in the first call.
    for name, (for_cpu, for_cuda) in HANDLERS.items():
        jax.ffi.register_ffi_target(name, for_cpu, platform="cpu")
        # JAX holds this until its CUDA plugin starts, if it ever does, and loads nothing for it.
        jax.ffi.register_ffi_target(name, for_cuda, platform="CUDA")
        jax.ffi.register_ffi_target_as_batch_partitionable(name)
    jax.ffi.register_ffi_target(NEST, _native.nest_handlers(), platform="CUDA")
    _native.set_nvrtc_paths([os.fsencode(path) for path in cuda.nvrtc_paths()])
