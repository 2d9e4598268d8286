"""Finds NVRTC for the CUDA backend, and compiles its kernels without a GPU."""

import importlib.util
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jax_ops import _native
from jax_ops.dtypes import DType
from jax_ops.kernels import KERNELS
from jax_ops.layout import Layout, Shape
from jax_ops.program import Program

# The newest first: each library's name, and its folder in NVIDIA's wheel.
_NVRTC_LIBRARIES = {"libnvrtc.so.13": "cu13/lib", "libnvrtc.so.12": "cuda_nvrtc/lib"}


class Buffer(NamedTuple):
    address: int
    dtype: str
    shape: Shape


class Launch(NamedTuple):
    name: str
    source: str
    blocks: int
    arguments: list[int]


class Compiled(NamedTuple):
    cubin: bytes
    ptx: str


def nvrtc_paths() -> list[str]:
    """Where to try for NVRTC, in order: pip's wheels, the loader's path, then a toolkit."""
    if chosen := os.environ.get("JAX_OPS_NVRTC"):
        return [chosen]
    nvidia = importlib.util.find_spec("nvidia")
    roots = (nvidia and nvidia.submodule_search_locations) or []
    toolkits = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    wheels = [f"{root}/{lib}/{name}" for name, lib in _NVRTC_LIBRARIES.items() for root in roots]
    installed = [f"{root}/lib64/{name}" for name in _NVRTC_LIBRARIES for root in toolkits if root]
    return [*filter(os.path.exists, wheels), *_NVRTC_LIBRARIES, *filter(os.path.exists, installed)]


def plan_launch(
    call: NDArray[np.int64],
    inputs: Sequence[Buffer],
    outputs: Sequence[Buffer],
    is_product: bool = False,
) -> Launch:
    """What the handler would launch for an encoded call. The buffers are not touched."""
    plan = _native.plan_cuda_product if is_product else _native.plan_cuda_launch
    return Launch(*plan(call.tolist(), inputs, outputs))


def plan_stages(
    target: str, call: NDArray[np.int64], inputs: Sequence[Buffer], outputs: Sequence[Buffer]
) -> list[Launch]:
    """Likewise for a reduction or a scan, which may launch its kernel several times."""
    stages = _native.plan_cuda_stages(
        target.removeprefix("jax_ops_"), call.tolist(), inputs, outputs
    )
    return [Launch(*stage) for stage in stages]


def kernel_source(name: str, dtype: DType) -> str:
    """The contiguous kernel of one op, in a dtype that the catalog lists for it."""
    kernel, shape = KERNELS[name], (2,)
    operands = kernel.operand_dtypes(dtype)
    program = Program(operands)
    result = program.apply(name, range(kernel.arity), dtype)
    call = program.encode([result], [Layout.dense(shape).words(1)] * kernel.arity)
    inputs = [Buffer(0, operand.name, shape) for operand in operands]
    # At another address, or it would be taken to overwrite the inputs.
    return plan_launch(call, inputs, [Buffer(256, kernel.results[dtype].name, shape)]).source


def compile_source(source: str, architecture: int) -> Compiled:
    """Compiles as the handler does, but past its caches. `architecture` is 90 for sm_90."""
    return Compiled(*_native.compile_for_cuda(source, architecture))
