"""Compares compiled code for Arm, under qemu, with that for this machine: `on_arm.py SEEDS`.

It takes the random programs that call no kernel, since `.ci/native arm` checks those.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import jax
import llvmlite.binding as llvm
import numpy as np

from jax_ops.compiler import driver, machine
from support.array_programs import random_program
from support.compiling import always_compiling, lowered
from support.helpers import assert_same_bits

SOURCES = Path(__file__).resolve().parents[2] / "xla_ffi"
HARNESS = [
    Path(__file__).with_name("run_entry.cc"),
    *(SOURCES / "cpu" / name for name in ("compiled/services.cc", "runtime/thread_pool.cc")),
]


class Target:
    def __init__(self, folder, triple, compiler, runner):
        self.folder, self.compiler, self.runner = Path(folder, compiler), compiler, runner
        self.machine = llvm.Target.from_triple(triple).create_target_machine(reloc="pic")
        self.folder.mkdir()
        self._build("-std=c++20", "-O1", "-ffp-contract=off", f"-I{SOURCES}", "-c", *HARNESS)

    def _build(self, *arguments):
        subprocess.run([self.compiler, *arguments], cwd=self.folder, check=True)

    def outputs(self, program, source, inputs):
        module = machine.optimize(source.text, self.machine)
        (self.folder / "entry.o").write_bytes(self.machine.emit_object(module))
        self._build(*self.folder.glob("*.o"), "-o", "run")
        command = [*self.runner, self.folder / "run", *map(str, source.sizes)]
        given = b"".join(x.tobytes() for x in inputs).ljust(sum(source.sizes), b"\0")
        found = subprocess.run(command, input=given, capture_output=True, check=True).stdout
        starts = np.cumsum([0, *source.sizes])
        values = (*program.inputs, *program.root.results)  # An input may be overwritten.
        return [
            np.frombuffer(found, x.dtype, x.size, at) for x, at in zip(values, starts, strict=False)
        ]


def programs_of(seed):
    function, args = random_program(seed)
    with always_compiling(), mock.patch.object(machine, "load") as load:
        load.return_value = machine.Code("", driver.Source("", (0,), 0, {}))
        machine._llvm()
        lowered(function, *args)
    return [call.args[0] for call in load.call_args_list]


def main(seeds):
    jax.config.update("jax_enable_x64", True)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    qemu = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"]
    count = 0
    with tempfile.TemporaryDirectory() as folder:
        here = Target(folder, llvm.get_process_triple(), "g++", [])
        arm = Target(folder, "aarch64-unknown-linux-gnu", "aarch64-linux-gnu-g++", qemu)
        for program in (program for seed in range(seeds) for program in programs_of(seed)):
            source = driver.write(program, lanes=4)
            if "jax_ops_kernel" in source.text or "jax_ops_call_engine" in source.text:
                continue
            rng = np.random.default_rng(count)
            inputs = [rng.normal(size=x.size).astype(x.dtype) for x in program.inputs]
            for pair in zip(
                *(x.outputs(program, source, inputs) for x in (arm, here)), strict=True
            ):
                assert_same_bits(*pair)
            count += 1
    assert count > 0
    print(f"{count} compiled programs have the same bits on Arm")


if __name__ == "__main__":
    main(int(sys.argv[1]))
