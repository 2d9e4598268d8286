"""Times whole programs under `fuse`, beside plain `jax.jit`."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import jax

import jax_ops
from jax_ops.checks.bench import libraries, networks, simulations, workloads
from jax_ops.checks.bench.workloads import Workload
from jax_ops.timing import take_turns

GROUPS: dict[str, list[Callable[[], Workload]]] = {
    "ordinary programs": [
        simulations.student_t_leapfrog,
        simulations.gp_marginal_likelihood,
        simulations.kuramoto_sivashinsky,
        simulations.kalman_filter,
        simulations.lennard_jones,
        simulations.lorenz,
        simulations.orbit_gradient,
        simulations.heston_paths,
        simulations.roughness,
        networks.gpt_train_step,
        networks.gpt_train_step_bf16,
        networks.gpt_decode_step,
        networks.cnn_train_step,
    ],
    "scientific programs": [
        workloads.kepler_f64,
        workloads.black_scholes_f64,
        workloads.srgb_to_lab_f32,
        workloads.atmosphere_f32,
        workloads.pendulum_ensemble_f64,
        workloads.egarch_scalar_scan_f64,
    ],
    "other programs": [
        workloads.robust_regression_f64,
        workloads.haversine_f32,
        workloads.demodulation_c64,
        workloads.transformer_block_f32,
        workloads.cheap_chain_f32,
    ],
    "libraries' programs": libraries.installed(),
}

# For the name of each program, the function that builds it, and its group.
PROGRAMS = {build.__name__: (build, group) for group, builds in GROUPS.items() for build in builds}

_MODES: dict[str, Callable[..., Any]] = {
    "xla": lambda f: f,
    "default": jax_ops.fuse,
    "strict": jax_ops.fuse(strict=True),
}
_COMPILATIONS = 2
_ROW = "{:<24}{:>10}{:>10}{:>9}{:>9}{:>9}"


@dataclass(frozen=True)
class Result:
    program: str
    group: str
    xla_ms: float
    speedup: float
    strict_speedup: float
    memory: float  # Arguments, results and temporaries of the default mode, over XLA's.
    compile_time: float  # Likewise, from tracing on.


def run(names: Sequence[str], machine: str) -> dict[str, Any]:
    """Prints the table of these programs, and gives a report that is ready for JSON."""
    print(machine)
    print(_ROW.format("program", "XLA's ms", "speed-up", "strict", "memory", "compile"))
    results = []
    with jax.enable_x64():
        for name in names:
            result = _measure(*PROGRAMS[name])
            ratios = (result.speedup, result.strict_speedup, result.memory, result.compile_time)
            print(
                _ROW.format(name, f"{result.xla_ms:.2f}", *(f"{x:.2f}x" for x in ratios)),
                flush=True,
            )
            results.append(result)
    print()
    groups = {x.group: [y for y in results if y.group == x.group] for x in results}
    for group, members in (groups | ({"all": results} if len(groups) > 1 else {})).items():
        default, strict = (
            statistics.geometric_mean(getattr(member, field) for member in members)
            for field in ("speedup", "strict_speedup")
        )
        print(
            f"{group.capitalize()}: {default:.2f}x XLA in geometric mean; {strict:.2f}x if strict."
        )
    return {"machine": machine, "programs": list(map(asdict, results))}


def _measure(build: Callable[[], Workload], group: str) -> Result:
    function, given = build()
    arguments = jax.device_put(given)
    compiled = {}
    seconds: dict[str, float] = {}
    # Compile times are compared for two modes, and the lesser of two is the steadier figure.
    for mode in [*_MODES] + ["xla", "default"] * (_COMPILATIONS - 1):
        jax.clear_caches()
        start = time.perf_counter()
        compiled[mode] = jax.jit(_MODES[mode](function)).lower(*arguments).compile()
        seconds[mode] = min(seconds.get(mode, float("inf")), time.perf_counter() - start)
    rounds = take_turns({mode: functools.partial(f, *arguments) for mode, f in compiled.items()})
    return Result(
        build.__name__,
        group,
        rounds.seconds("xla") * 1e3,
        rounds.ratio("xla", "default"),
        rounds.ratio("xla", "strict"),
        peak_bytes(compiled["default"]) / peak_bytes(compiled["xla"]),
        seconds["default"] / seconds["xla"],
    )


def peak_bytes(compiled: Any) -> int:
    sizes = compiled.memory_analysis()
    return int(sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes)
