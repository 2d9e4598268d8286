"""Artifacts of `jax.export`, which every later release must run. This script adds what is missing.

    python tools/regenerate.py artifacts

Run it on the oldest supported jax, since a later one can read those artifacts but not the reverse.
It never overwrites a file. Beside each artifact is a JSON file of what it gave when it was made.
"""

import argparse
import functools
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jax_ops as jo
from jax_ops.core import dtypes
from jax_ops.native import targets
from jax_ops.native.kernels import KERNELS
from jax_ops.native.program import Program
from jax_ops.primitives.programs import MAP_REDUCE
from jax_ops.primitives.reduce import SUM
from support import row_functions
from support.meshes import make_mesh

FOLDER = Path(__file__).parents[1] / "data" / "exported"
OLDEST_JAX = "0.10.2"

# Every artifact takes this one operand, so it must never change.
X = (np.arange(24, dtype=np.float32).reshape(4, 6) * 7 % 11 - 4) / 8

_REALS = [[0.375, -0.75, 2.5, 1.5], [1.25, 0.5, -1.5, 1.5], [-0.5, 3.0, 0.25, 1.75]]
_INTEGERS = [[3, -7, 0, 5], [2, 3, 0, 5], [1, 4, 6, 9]]
_MOST_OUTPUTS = 64


def kernel_pins():
    """For each kernel in each of its dtypes, a label that holds its op code."""
    return {
        f"{name} {kernel.code} {dtype}": (name, dtype)
        for name, kernel in KERNELS.items()
        for dtype in kernel.results
    }


def dtype_pins():
    return {f"dtype {code} {dtype}": dtype for code, dtype in enumerate(dtypes.ALL)}


def recorded():
    """Each artifact's results, by label."""
    return {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}


def unpinned():
    done = {label for results in recorded().values() for label in results}
    return [label for label in kernel_pins() | dtype_pins() if label not in done]


def load(name):
    return jax.export.deserialize(bytearray((FOLDER / f"{name}.bin").read_bytes()))


def run(exported):
    """Its results by label; and if it has a gradient, that of the results labelled "value"."""
    x = X
    if exported.nr_devices > 1:
        explicit = exported.in_avals[0].sharding.mesh.explicit_axes
        mesh = make_mesh("explicit" if explicit else "auto")
        x = jax.device_put(X, exported.in_shardings_jax(mesh)[0])
    results = jax.jit(exported.call)(x)
    if exported.has_vjp():
        results["gradient"] = jax.grad(lambda x: jo.sum(exported.call(x)["value"]))(x)
    return {label: np.asarray(y) for label, y in results.items()}


def _operands(dtype):
    if dtype in dtypes.COMPLEX:
        return (np.array(_REALS) + 0.5j * np.roll(_REALS, 1)).astype(dtype)
    return np.array(_REALS if dtype in dtypes.FLOATS else _INTEGERS).astype(dtype)


def _apply_kernels(dtype, names):
    inputs = [*_operands(dtype), np.array([True, False, False, True])]
    program = Program([x.dtype for x in inputs])
    kernels = [KERNELS[name] for name in names]
    outputs = [
        program._emit(name, [3, 0, 1] if kernel.takes_condition else list(range(kernel.arity)))
        for name, kernel in zip(names, kernels, strict=True)
    ]
    results = [jax.ShapeDtypeStruct((4,), kernel.results[dtype]) for kernel in kernels]
    call = program.encode(outputs, [[0, 1, 0]] * len(inputs))
    return jax.ffi.ffi_call(targets.ELEMENTWISE, results)(*inputs, call=call)


def _codes(labels, x):
    kernels, results = kernel_pins(), {}
    for label, dtype in dtype_pins().items():
        if label in labels:  # A product's call names its dtype by code.
            results[label] = jo.matmul(_operands(dtype), _operands(dtype)[0])
        own = [label for label in labels if label in kernels and kernels[label][1] == dtype]
        for first in range(0, len(own), _MOST_OUTPUTS):
            some = own[first : first + _MOST_OUTPUTS]
            values = _apply_kernels(dtype, [kernels[label][0] for label in some])
            results.update(zip(some, values, strict=True))
    return results


def _map_reduce(x):
    program = Program([x.dtype])
    squares = program.apply("multiply", [0, 0], x.dtype)
    return MAP_REDUCE[SUM].apply([x], program=program, output=squares, axes=(1,), dtype=x.dtype)


def every_target(x):
    turned = jo.view(x)[:, ::-2].T
    return {
        **{name: getattr(jo, name)(turned, 1) for name in ("sum", "mean", "max", "min", "cumsum")},
        "windows": jo.contiguous(jo.as_strided(x, (3, 4), (5, -1), 3)),
        "inplace": jo.add(jo.negative(x), x[0], inplace=0),
        "segment_sum": jo.segment_sum(turned, np.array([1, -1, 1]), 2),
        "matmul": jo.matmul(turned, x),
        "gemm": jo.gemm(turned, x, x[0], alpha=0.5, beta=-2.0),
        "map_reduce": _map_reduce(x),
    }


def _rows(x):
    results = row_functions.everything(x, X[::-1], X != 0)
    return {f"{name} {k}": y for name, three in results.items() for k, y in enumerate(three)}


def _rows_across_shards(x):
    return {"value": jo.log_softmax(x, 0), "std": jo.std(x, 0, ddof=1)}


def _model(x):
    hidden = jo.tanh(jo.matmul(jo.view(x)[:, ::-1], X.T))
    return {"value": jo.mean(jo.cumsum(hidden, 1), 1)}


def _across_shards(x):
    """The terms cancel so nearly that exact sums are needed."""
    huge = np.float32([2.0**100, 0, 0, -(2.0**100)])[:, None]
    terms = jo.add(jo.view(x)[:, None], huge[..., None] * np.float32([[1], [0]]))
    return {
        "mean": jo.mean(terms, (0, 1)),
        "segment_sum": jo.segment_sum(terms, np.zeros((4, 2), np.int32), 2),
        "matmul": jo.matmul(jo.view(x).T, x),
    }


def _exact_products(x):
    """The terms of the first cancel so nearly that it needs accumulators."""
    huge = np.float32([[2.0**120], [2.0**60], [-(2.0**120)], [-(2.0**60)]])
    rows = jo.where(np.array([True, False] * 3), huge, x)
    ones = jo.where(np.array([True] * 5 + [False]), 1.0, x)
    return {
        "across": jo.gemm(jo.view(rows).T, ones, X[0], alpha=0.5, beta=0.0, exact=True),
        "local": jo.matmul(x, X.T, exact=True),
    }


def _long_product(x):
    column = jo.contiguous(jo.view(x).broadcast_to((100, *x.shape))).ravel()
    return {"value": jo.matmul(column, column[::-1])}


def _export(function, rows=4, kind=None):
    sharding = kind and jax.NamedSharding(make_mesh(kind), jax.P(("x", "y")))
    operand = jax.ShapeDtypeStruct((rows, 6), jnp.float32, sharding=sharding)
    options = {"platforms": ("cpu", "cuda"), "disabled_checks": jo.export_checks()}
    return jax.export.export(jax.jit(function), **options)(operand)


def _recipes():
    """By name; each gives the bytes of an artifact."""
    (rows,) = jax.export.symbolic_shape("rows")
    recipes = {
        "targets": lambda: _export(every_target).serialize(),
        "long_product": lambda: _export(_long_product).serialize(),
        "rows": lambda: _export(_rows).serialize(),
        "rows_across_shards": lambda: _export(_rows_across_shards, kind="explicit").serialize(),
        "symbolic": lambda: _export(_model, rows).serialize(vjp_order=1),
        "auto_mesh": lambda: _export(_model, kind="auto").serialize(),
        "explicit_mesh": lambda: _export(_model, kind="explicit").serialize(),
        "exact_products": lambda: _export(_exact_products, kind="explicit").serialize(),
        "across_shards": lambda: _export(_across_shards, kind="explicit").serialize(),
    }
    if labels := unpinned():
        name = f"codes_{1 + len(list(FOLDER.glob('codes_*.json')))}"
        recipes[name] = lambda: _export(functools.partial(_codes, labels)).serialize()
    return recipes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if any is missing")
    args = parser.parse_args()
    missing = {name: make for name, make in _recipes().items() if name not in recorded()}
    if not missing:
        return
    if args.check:
        raise SystemExit(f"{FOLDER} lacks {', '.join(missing)}")
    if jax.__version__ != OLDEST_JAX:
        raise SystemExit(f"Artifacts are made by jax {OLDEST_JAX}, but this is {jax.__version__}.")
    jax.config.update("jax_num_cpu_devices", 4)
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_traceback_in_locations_limit", 0)  # They would hold local paths.
    FOLDER.mkdir(exist_ok=True)
    for name, make in missing.items():
        artifact = make()
        results = run(jax.export.deserialize(artifact))
        with open(FOLDER / f"{name}.bin", "xb") as file:
            file.write(artifact)
        with open(FOLDER / f"{name}.json", "x") as file:
            json.dump({label: y.tobytes().hex() for label, y in results.items()}, file, indent=0)
            file.write("\n")
        print(f"Added {name}: {len(results)} results")


if __name__ == "__main__":
    main()
