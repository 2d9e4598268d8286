"""Prints versions, and which backends jax_ops has in use here, or why not."""

import argparse
import importlib.metadata
import platform
import re
import sys
from collections.abc import Iterator

import jax
import jaxlib.version
import numpy as np

import jax_ops
from jax_ops import _native
from jax_ops.cli.machine import cpu_name
from jax_ops.core import dtypes
from jax_ops.native import cuda


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--compile",
        type=_architecture,
        metavar="sm_NN",
        help="also compile a kernel for this GPU architecture, which needs no GPU",
    )


def run(args: argparse.Namespace) -> int:
    try:
        for label, text in _report(args.compile):
            print(f"{label:<9}{text}", flush=True)
    except RuntimeError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _architecture(text: str) -> int:
    if not re.fullmatch(r"sm_[0-9]{2,3}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not an architecture such as sm_90")
    return int(text.removeprefix("sm_"))


def _report(architecture: int | None) -> Iterator[tuple[str, str]]:
    yield "jax_ops", "{} (XLA FFI {}.{})".format(jax_ops.__version__, *_native.FFI_API_VERSION)
    companions = f"jaxlib {jaxlib.version.__version__}, NumPy {np.__version__}"
    yield "jax", f"{jax.__version__} ({companions})"
    yield "Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    available = ", ".join(_native.available_isas())
    yield "CPU", f"{cpu_name()}: using {_native.active_isa()} (available: {available})"
    yield from _cuda_report()
    yield "active", _active_backend()
    if architecture is not None:
        cubin = cuda.compile_source(cuda.kernel_source("exp", dtypes.FLOAT32), architecture).cubin
        yield "compiler", _native.describe_nvrtc(architecture)
        yield "compiled", f"float32 exp for sm_{architecture}: a cubin of {len(cubin)} bytes"


def _cuda_devices() -> list[jax.Device]:
    try:
        return list(jax.local_devices(backend="cuda"))
    except RuntimeError:
        return []


def _cuda_report() -> Iterator[tuple[str, str]]:
    devices = _cuda_devices()
    if not devices:
        yield "CUDA", f"not in use: {_why_no_cuda()}"
        return
    for device in devices:
        architecture = int(device.compute_capability.replace(".", ""))
        with jax.default_device(device):
            jax_ops.exp(np.ones(2, np.float32)).block_until_ready()
        yield "CUDA", f"{device.device_kind} (sm_{architecture}): ran a kernel"
    yield "cache", _native.cuda_cache_folder() or "off"


def _why_no_cuda() -> str:
    platforms = jax.config.values["jax_platforms"]
    if platforms and not {"cuda", "gpu"} & set(platforms.split(",")):
        return f"JAX_PLATFORMS is {platforms}"
    plugins = [entry.name for entry in importlib.metadata.entry_points(group="jax_plugins")]
    if not any("cuda" in name for name in plugins):
        return "JAX has no CUDA plugin; install jax_ops[cuda13] or jax_ops[cuda12]"
    return "JAX's CUDA plugin found no usable GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"


def _active_backend() -> str:
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return f"cpu, with {_native.active_isa()} kernels"
    if device in _cuda_devices():
        return "cuda"
    return f"{device.platform}, which has no kernels: ops lower to jax_ops.reference"
