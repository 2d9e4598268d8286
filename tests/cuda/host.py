"""Builds the kernels' real source for the host. That checks their indexing; it is no GPU run."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from unittest import mock

import jax

from jax_ops import _native
from jax_ops.native import cuda
from support import helpers

HERE = Path(__file__).parent
COMPILER = shlex.split(os.environ.get("CXX", "c++"))


def launches(case, addresses=None):
    """Those of a case, at these addresses of its inputs and results, or at aligned ones."""
    arrays, count = [*case.inputs, *case.results], len(case.inputs)
    addresses = addresses or [(i + 1) << 40 for i in range(len(arrays))]
    buffers = [
        cuda.Buffer(a, x.dtype.name, x.shape) for a, x in zip(addresses, arrays, strict=True)
    ]
    return cuda.plan(cuda.Call(case.target, case.call.tolist(), buffers[:count], buffers[count:]))


def plan(case, addresses=None):
    """The first launch, whose kernel any others share."""
    return launches(case, addresses)[0]


def cuda_calls(function, *operands):
    """Those that the function lowers to for CUDA, with buffers that lie apart."""
    with mock.patch.object(_native, "queue_for_cuda") as queue:
        jax.jit(function).trace(*operands).lower(lowering_platforms=("cuda",))

    def placed(buffers, first):
        return [x._replace(address=i << 40) for i, x in enumerate(buffers, first)]

    return [
        call._replace(inputs=placed(call.inputs, 1), outputs=placed(call.outputs, 100))
        for (_, call), _ in queue.call_args_list
    ]


def build_library(source, library, *flags):
    common = ["-std=c++20", "-shared", "-fPIC", "-pthread", "-ffp-contract=off", f"-I{HERE}"]
    common += [f"-I{HERE.parents[1] / 'xla_ffi'}"]
    subprocess.run([*COMPILER, *common, *flags, source, "-o", library], check=True)
    return library


def build_kernels(launches, folder, *flags):
    """A library with `run_NAME(parameter, first_block, end_block)` for each kernel."""
    text = '#include "host_cuda.h"\n'
    for launch in {launch.name: launch for launch in launches}.values():
        has_barriers = int(not re.search(r"cuda/device/(loops|scan_kernel)\.h", launch.source))
        text += launch.source
        text += f"EXPORT_KERNEL({launch.name}, {len(launch.arguments)}, {has_barriers})\n"
    (folder / "kernels.cc").write_text(text)
    return build_library(folder / "kernels.cc", folder / "kernels.so", *flags)


def run_python(*arguments, **variables):
    """Runs Python on the CPU backend, able to import what the tests do."""
    folders = [str(HERE), os.environ.get("PYTHONPATH")]
    variables |= {"JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(filter(None, folders))}
    return helpers.run_python(*arguments, **variables)
