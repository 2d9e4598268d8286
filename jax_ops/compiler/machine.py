"""Turns a program into machine code, and keeps that for as long as any program may call it."""

import functools
import hashlib
import importlib.util
import os
import platform
import re
import threading
import warnings
import weakref
from typing import Any

import jax

from jax_ops import _native
from jax_ops.compiler import driver, services
from jax_ops.compiler.driver import Source
from jax_ops.compiler.values import Program

TARGET = "jax_ops_compiled"

# For each instruction set: the 32-bit lanes of a register, and what LLVM may use on x86-64.
_AVX2 = "+avx2,+fma,+f16c,+popcnt"
_LANES = {"baseline": 4, "neon": 4, "avx2": 8, "avx512": 16}
_FEATURES = {"avx2": _AVX2, "avx512": f"{_AVX2},+avx512f,+avx512dq,+avx512bw,+avx512vl"}


def is_enabled() -> bool:
    """There is no llvmlite on platforms for which it has no wheel."""
    return os.environ.get("JAX_OPS_COMPILE") != "0" and _has_llvmlite()


@functools.cache
def _has_llvmlite() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


def warn_of_failure() -> None:
    """The text is the same for all, so Python shows it once. As an error, it has the cause."""
    warnings.warn(
        "jax_ops could not compile a fused function, which will be slower. Its results are as "
        "good. Please report this, with the output of `python -W error::RuntimeWarning`.",
        RuntimeWarning,
        stacklevel=1,
    )


class Code:
    """Its machine code stays until this is gone, and so is every executable that calls it."""

    def __init__(self, name: str, source: Source) -> None:
        self.name, self.sizes, self.aliases = name, source.sizes, source.aliases


_lock = threading.Lock()
_handles: weakref.WeakValueDictionary[str, Code] = weakref.WeakValueDictionary()
_engines: dict[str, Any] = {}


def load(program: Program) -> Code:
    """Compiles the program, unless its code is there already."""
    isa = _native.active_isa()
    source = driver.write(program, _LANES[isa])
    name = hashlib.sha256(f"{source.text}{source.sizes}".encode()).hexdigest()
    with _lock:
        code = _handles.setdefault(name, Code(name, source))
        free_unused_code()
        if name not in _engines:
            engine = _link(source.text, isa)
            entry = engine.get_function_address("entry")
            _native.add_code(name, entry, source.input_count, source.sizes)
            _engines[name] = engine
    return code


def free_unused_code() -> None:
    for name in [name for name in _engines if name not in _handles]:
        if _native.remove_code_if_unused(name):
            _engines.pop(name).close()


@functools.cache
def _llvm() -> Any:
    """Starts LLVM, and tells it and XLA of each other's functions."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name, address in _native.service_addresses().items():
        llvm.add_symbol(services.PREFIX + name, address)
    jax.devices("cpu")  # A backend that has yet to start would get the handlers before their type.
    handlers, holder_type = _native.compiled_handlers()
    jax.ffi.register_ffi_type(f"{TARGET}_code", holder_type, platform="cpu")
    jax.ffi.register_ffi_target(TARGET, handlers, platform="cpu")
    return llvm


def optimize(text: str, machine: Any) -> Any:
    """The module, after the few passes that our IR needs. None of them reorders arithmetic."""
    llvm = _llvm()
    context = llvm.create_context()
    module = llvm.parse_assembly(text, context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_sroa_pass()  # Indices that have become constants free more arrays.
    with llvm.create_pipeline_tuning_options() as options:
        passes.run(module, llvm.create_pass_builder(machine, options))
    return module


def _link(text: str, isa: str) -> Any:
    llvm = _llvm()
    for name, code, dtype in set(re.findall(rf"@({services.KERNEL_PREFIX}(\d+)_(\d+))", text)):
        llvm.add_symbol(name, _native.kernel_address(int(code), int(dtype)))
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu="x86-64" if platform.machine() == "x86_64" else "generic",
        features=_FEATURES.get(isa, ""),
        jit=True,
    )
    engine = llvm.create_mcjit_compiler(optimize(text, machine), machine)
    engine.finalize_object()
    return engine
