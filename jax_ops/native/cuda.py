"""Finds NVRTC for the CUDA backend, and plans, queues and compiles its kernels without a GPU."""

import contextlib
import importlib.util
import itertools
import os
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax

from jax_ops import _native
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape
from jax_ops.native.kernels import KERNELS
from jax_ops.native.program import Program

# The newest first: each library's name, and its folder in NVIDIA's wheel.
_NVRTC_LIBRARIES = {"libnvrtc.so.13": "cu13/lib", "libnvrtc.so.12": "cuda_nvrtc/lib"}

# The number in the queue of each MLIR module that is being lowered.
_program_numbers: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_next_number = itertools.count()


class Buffer(NamedTuple):
    address: int
    dtype: str
    shape: Shape


class Call(NamedTuple):
    """A custom call: its target's name, the words of its attribute, and its buffers."""

    target: str
    words: Sequence[int]
    inputs: Sequence[Buffer]
    outputs: Sequence[Buffer]


class Launch(NamedTuple):
    name: str
    source: str
    blocks: int
    arguments: list[int]


class Compiled(NamedTuple):
    cubin: bytes
    ptx: str
    report: str  # From ptxas.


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


def plan(call: Call) -> list[Launch]:
    """What the handler would launch, in order, all of one kernel. The buffers are not touched."""
    name, source, launches = _native.plan_for_cuda(call)
    return [Launch(name, source, blocks, arguments) for blocks, arguments in launches]


def queue_kernel(ctx: Any, target: str, words: Sequence[int]) -> None:
    """Notes the kernel of the call that the lowering context `ctx` is emitting.

    If the program runs, its kernels are then compiled together. Nothing is compiled here.
    """
    avals = [*ctx.avals_in, *ctx.avals_out]
    if any(jax.export.is_symbolic_dim(length) for aval in avals for length in aval.shape):
        return
    buffers = [Buffer(0, aval.dtype.name, aval.shape) for aval in avals]
    call = Call(target, words, buffers[: len(ctx.avals_in)], buffers[len(ctx.avals_in) :])
    program = _program_numbers.setdefault(ctx.module_context.module, next(_next_number))
    # A program for several platforms holds the CPU's calls too, and a call that is too large may
    # yet be cut into shards. What is really at fault is reported by the handler.
    with contextlib.suppress(ValueError):
        _native.queue_for_cuda(program, call)


def kernel_source(name: str, dtype: DType) -> str:
    """The contiguous kernel of one op, in a dtype that the catalog lists for it."""
    kernel, shape = KERNELS[name], (2,)
    operands = kernel.operand_dtypes(dtype)
    program = Program(operands)
    result = program.apply(name, range(kernel.arity), dtype)
    call = program.encode([result], [Layout.dense(shape).words(1)] * kernel.arity)
    inputs = [Buffer(0, operand.name, shape) for operand in operands]
    # At another address, or it would be taken to overwrite the inputs.
    outputs = [Buffer(256, kernel.results[dtype].name, shape)]
    return plan(Call("jax_ops_elementwise", call.tolist(), inputs, outputs))[0].source


def compile_source(source: str, architecture: int) -> Compiled:
    """Compiles as the handler does, but past its caches. `architecture` is 90 for sm_90."""
    return Compiled(*_native.compile_for_cuda(source, architecture))
