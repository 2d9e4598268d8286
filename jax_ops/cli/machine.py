"""Names the machine, to stand beside every figure."""

import os
import platform
from pathlib import Path

import jax

from jax_ops import _native

_CPUINFO = Path("/proc/cpuinfo")


def cpu_name() -> str:
    lines = _CPUINFO.read_text().splitlines() if _CPUINFO.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    if "cpu family" not in fields:
        return platform.processor() or platform.machine()
    # Virtual machines often give no more of a name than the brand.
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def describe_machine() -> str:
    device = jax.devices()[0]
    if device.platform != "cpu":
        return f"jax {jax.__version__} on {device.device_kind}"
    cores = len(os.sched_getaffinity(0)) if platform.system() == "Linux" else os.cpu_count()
    return f"jax {jax.__version__} on {cpu_name()}, {cores} cores, {_native.active_isa()}"
