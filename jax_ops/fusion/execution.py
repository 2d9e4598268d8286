"""Carries out a plan, inside a lowering rule: a call for each region, and XLA for the rest."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import source_info_util
from jax.extend.core import JaxprEqn, Primitive
from jax.interpreters import mlir

from jax_ops import dtypes, lowering, map_reduce, partition, primitive, sharding, views
from jax_ops.autodiff import sharded_like
from jax_ops.fusion import jaxprs
from jax_ops.fusion.graph import BODIES, Kind, Node, Read, Step
from jax_ops.fusion.planning import Plan, Region
from jax_ops.program import Program

# XLA may do these across devices by adding zeros.
_CROSSES_DEVICES = {
    *("concatenate", "dynamic_slice", "dynamic_update_slice", "gather", "pad", "reshape"),
    *("scatter", "stack", "tile"),
}

_REGION = Primitive("jax_ops_region")
_REGION.multiple_results = True
_REGION.def_abstract_eval(lambda *_, avals, **__: avals)
mlir.register_lowering(
    _REGION,
    lambda ctx, *operands, layouts, program, outputs, aliases, avals: lowering.lower_program(
        ctx, operands, layouts, program, outputs, dict(aliases)
    ),
    cacheable=False,
)


def run(plan: Plan, ctx: Any, enclose: Callable[[Any, bool], Any], *inputs: Any) -> list[Any]:
    """`enclose(body, strict)` sees to it that the body of a loop or branch is fused in its turn."""
    arrays = _Arrays(plan.graph.inputs, inputs, sharding.device_count(ctx))
    for unit in plan.units:
        if isinstance(unit, Region):
            with _at(unit.steps[-1]):
                _run_region(unit, arrays, ctx)
        else:
            with _at(unit):
                arrays.store(unit.results, _run_step(unit, arrays, enclose))
    outputs = zip(plan.graph.outputs, plan.jaxpr.outvars, strict=True)
    return [arrays.whole(read, atom.aval) for read, atom in outputs]


class _Arrays:
    """The traced value of each node, and of each view that XLA has had to make."""

    def __init__(self, nodes: Sequence[Node], values: Sequence[Any], devices: int) -> None:
        self.devices = devices
        self._values: dict[Read, Any] = {}
        self.store(nodes, values)

    def store(self, nodes: Sequence[Node], values: Sequence[Any]) -> None:
        self._values.update(zip(map(Read, nodes), values, strict=True))

    def base(self, node: Node) -> Any:
        return self._values[Read(node)] if node.constant is None else node.constant

    def view(self, read: Read) -> Any:
        return views.join([self.base(read.node)], (read.layout,))[0]

    def whole(self, read: Read, aval: Any) -> Any:
        """As a plain array, sharded as `aval` is."""
        if not getattr(aval, "shape", ()) and not read.layout:
            return self.base(read.node)
        # The reader may be a change of mesh, whose context is the new one.
        mesh = aval.sharding.mesh
        with contextlib.nullcontext() if mesh.empty else jax.sharding.use_abstract_mesh(mesh):
            return sharded_like(self._made(read) if read.layout else self.base(read.node), aval)

    def _made(self, read: Read) -> Any:
        if read not in self._values:
            x, is_shared = self.view(read), self.devices > 1
            self._values[read] = (
                partition.moved(x, self.devices) if is_shared else views.rearrange(x)
            )
        return self._values[read]


@contextlib.contextmanager
def _at(step: Step) -> Iterator[None]:
    """Keeps the source line, the named scopes and the mesh of the original equation."""
    names = source_info_util.current_name_stack() + step.site.name_stack
    with source_info_util.user_context(step.site.traceback, name_stack=names), step.eqn.ctx.manager:
        yield


def _run_step(step: Step, arrays: _Arrays, enclose: Callable[[Any, bool], Any]) -> list[Any]:
    eqn, params = step.eqn, dict(step.eqn.params)
    if "layouts" in params and step.required:
        return [sharded_like(_run_our_op(step, arrays), step.results[0].aval)]
    if step.kind is Kind.ELEMENTWISE:
        if step.required:
            lowering.warn_of_reference()
        operands = [
            arrays.whole(read, step.results[0].aval)
            if aval.shape or read.node.aval.shape
            else arrays.base(read.node)
            for read, aval in zip(step.reads, jaxprs.types(eqn.invars), strict=False)
        ]
        return jaxprs.bind(eqn, operands, params)
    if step.kind is Kind.CONTROL_FLOW:
        for name in BODIES[eqn.primitive.name]:
            params[name] = jax.tree.map(lambda body: enclose(body, step.strict), params[name])
    operands = list(map(arrays.whole, step.reads, jaxprs.types(eqn.invars)))
    if step.strict and arrays.devices > 1 and step.name in _CROSSES_DEVICES:
        return _bind_on_bits(eqn, operands, params)
    return jaxprs.bind(eqn, operands, params)


def _bind_on_bits(eqn: JaxprEqn, operands: Sequence[Any], params: dict[str, Any]) -> list[Any]:
    """For a primitive whose floats all have the result's dtype."""
    dtype = jaxprs.types(eqn.outvars)[0].dtype
    if dtype not in dtypes.INEXACT:
        return jaxprs.bind(eqn, operands, params)
    floats = [i for i, aval in enumerate(jaxprs.types(eqn.invars)) if aval.dtype == dtype]
    fills = params.get("fill_value") is not None

    def move(fill: Any, *bits: Any) -> Any:
        given = dict(enumerate(operands)) | dict(zip(floats, bits, strict=True))
        changed = {"fill_value": fill.item()} if fills else {}
        return jaxprs.bind(eqn, list(given.values()), params | changed)[0]

    fill = np.array(params["fill_value"] if fills else 0, dtype)
    return [partition.on_bits(move, fill, *(jnp.asarray(operands[i], dtype) for i in floats))]


def _run_our_op(step: Step, arrays: _Arrays) -> Any:
    """It reads views where they lie; all but the ids of segments."""
    params = dict(step.eqn.params)
    layouts = params.pop("layouts")
    reads = step.reads if step.fragment else list(map(Read.viewed, step.reads, layouts))
    operands = list(map(arrays.view, reads))
    if step.name.startswith("jo.segment_"):
        operands[1] = jnp.asarray(arrays.whole(reads[1], step.eqn.invars[1].aval))
    if "inplace" in params:
        params["inplace"] = None
    return primitive.bind(step.eqn.primitive, operands, **params)


def _run_region(region: Region, arrays: _Arrays, ctx: Any) -> None:
    program = Program([read.node.aval.dtype for read in region.inputs])
    values = {read: number for number, read in enumerate(region.inputs)}
    for step in region.steps:
        assert step.fragment is not None
        operands = [values[read] for read in step.reads]
        result = program.include(step.fragment.program, operands, step.fragment.result)
        values[Read(step.results[0])] = result
    bases = [arrays.base(read.node) for read in region.inputs]
    layouts = tuple(read.layout for read in region.inputs)
    outputs = tuple(values[Read(node)] for node in region.outputs)

    closing, (platform, *others) = region.closing, lowering.platforms(ctx)
    if closing and not others and arrays.devices == 1:
        shape, aval = region.steps[0].shape, closing.step.results[0].aval
        total = map_reduce.apply(
            closing.name,
            program,
            outputs[0],
            list(map(jnp.asarray, bases)),
            layouts,
            shape,
            closing.axes,
            aval.dtype,
            platform == "cuda",
        )
        arrays.store(closing.step.results, [_typed(total.reshape(aval.shape), aval)])
        return
    results = _REGION.bind(
        *bases,
        layouts=layouts,
        program=program,
        outputs=outputs,
        aliases=tuple(region.aliases.items()),
        avals=tuple(node.aval for node in region.outputs),
    )
    arrays.store(region.outputs, results)
    if closing:
        arrays.store(closing.step.results, _run_step(closing.step, arrays, lambda body, _: body))


def _typed(x: Any, aval: Any) -> Any:
    missing = aval.manual_axis_type.varying - jax.typeof(x).manual_axis_type.varying
    return sharded_like(lax.pcast(x, tuple(missing), to="varying") if missing else x, aval)
