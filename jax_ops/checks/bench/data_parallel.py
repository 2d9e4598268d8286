"""Times a strict training step whose batch is sharded, beside the same step under `jax.jit`."""

import functools
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import jax
from jax.sharding import AxisType

import jax_ops
from jax_ops.checks.bench import networks
from jax_ops.checks.bench.programs import peak_bytes
from jax_ops.timing import take_turns

# Each takes `batch`. Its arguments are the parameters, the optimizer's state, and then the batch.
PROGRAMS: dict[str, Any] = {
    "gpt_train_step": networks.gpt_train_step,
    "cnn_train_step": networks.cnn_train_step,
}
_EXAMPLES_A_DEVICE = {"gpt_train_step": 2, "cnn_train_step": 8}

_ROW = "{:<24}{:>10}{:>13}{:>15}"


@dataclass(frozen=True)
class Result:
    program: str
    xla_ms: float
    time: float  # Strict mode's, over XLA's.
    memory: float  # Likewise for the arguments, results and temporaries of one device.


def run(names: Sequence[str], device_count: int, machine: str) -> dict[str, Any]:
    """Prints the table of these programs, and gives a report that is ready for JSON."""
    print(f"{machine}; the batch is on {device_count} devices")
    print(_ROW.format("program", "XLA's ms", "strict time", "strict memory"))
    devices = jax.devices()[:device_count]
    mesh = jax.make_mesh((device_count,), ("batch",), (AxisType.Auto,), devices=devices)
    results = []
    for name in names:
        x = _measure(name, mesh)
        print(
            _ROW.format(name, f"{x.xla_ms:.2f}", f"{x.time:.2f}x", f"{x.memory:.2f}x"), flush=True
        )
        results.append(x)
    return {"machine": machine, "devices": device_count, "programs": list(map(asdict, results))}


def _measure(name: str, mesh: Any) -> Result:
    step, (params, state, *batch) = PROGRAMS[name](batch=_EXAMPLES_A_DEVICE[name] * mesh.size)
    arguments = (
        *jax.device_put((params, state), jax.NamedSharding(mesh, jax.P())),
        *jax.device_put(batch, jax.NamedSharding(mesh, jax.P("batch"))),
    )
    functions = {"xla": jax.jit(step), "strict": jax_ops.fuse(step, strict=True)}
    compiled = {mode: f.lower(*arguments).compile() for mode, f in functions.items()}
    rounds = take_turns({mode: functools.partial(f, *arguments) for mode, f in compiled.items()})
    memory = peak_bytes(compiled["strict"]) / peak_bytes(compiled["xla"])
    return Result(name, rounds.seconds("xla") * 1e3, rounds.ratio("strict", "xla"), memory)
