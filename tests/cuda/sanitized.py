"""Builds the kernels of some cases for the host, with sanitizers, and checks their results."""

import os
import pickle
import subprocess

from host import COMPILER, HERE, build_kernels, plan, run_python

# A GPU faults on a misaligned access, which x86 would let pass.
SANITIZERS = [
    "-fsanitize=address,alignment,bounds,signed-integer-overflow",
    "-fno-sanitize-recover=all",
]


def sanitizer_runtime():
    is_clang = b"clang" in subprocess.check_output([*COMPILER, "--version"])
    name = f"libclang_rt.asan-{os.uname().machine}.so" if is_clang else "libasan.so"
    return subprocess.check_output([*COMPILER, f"-print-file-name={name}"], text=True).strip()


def emulate(library, cases):
    folder = library.parent
    (folder / "cases").write_bytes(pickle.dumps(cases))
    # The sanitizer must find the C++ library's `throw` as it starts.
    preload = f"{sanitizer_runtime()} libstdc++.so.6"
    arguments = [HERE / "emulate.py", library, folder / "cases", folder / "results"]
    process = run_python(*arguments, LD_PRELOAD=preload, ASAN_OPTIONS="detect_leaks=0")
    assert process.returncode == 0, process.stderr
    return pickle.loads((folder / "results").read_bytes())


def check_sanitized(cases, folder):
    results = emulate(build_kernels(map(plan, cases.values()), folder, *SANITIZERS), cases)
    for name, case in cases.items():
        try:
            case.check(results[name])
        except AssertionError as error:
            error.add_note(f"in the case {name}")
            raise
