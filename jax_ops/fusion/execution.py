"""Carries out a plan, inside a lowering rule: a call for each region, and XLA for the rest."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import source_info_util

from jax_ops.core import dtypes, sharding, views
from jax_ops.fusion import as_bits, jaxprs
from jax_ops.fusion.compiled import call as compiled_call
from jax_ops.fusion.graph import Node, Read, Role, Step, known_inputs
from jax_ops.fusion.planning import Closing, Plan, Region
from jax_ops.fusion.rules.reductions import starts_from_zero
from jax_ops.lowering import partition, placement
from jax_ops.native.program import Program
from jax_ops.primitives.autodiff import sharded_like
from jax_ops.primitives.programs import MAP_REDUCE, REGION
from jax_ops.primitives.reduce import SUM

# Takes a body, and the keywords `strict` and `known`: its inputs that are constants, by position.
Enclose = Callable[..., Any]


def run(plan: Plan, ctx: Any, enclose: Enclose, *inputs: Any) -> list[Any]:
    """`enclose` sees to it that the body of a loop or branch is fused in its turn."""
    arrays = _Arrays(inputs, sharding.device_count(ctx), plan)
    for unit in plan.units:
        if isinstance(unit, Region):
            with _at(unit.steps[-1]):
                _run_region(unit, arrays)
        elif unit in plan.segments:
            with _at(unit):
                operands = [arrays.base(read.node) for read in unit.reads]
                avals = [node.aval for node in unit.results]
                results = compiled_call.run(plan.segments[unit].code, operands, avals)
                arrays.store(unit.results, list(map(_varying_as, results, avals)))
        elif unit in plan.nests:
            with _at(unit):
                operands = [arrays.base(read.node) for read in unit.reads]
                avals = [node.aval for node in unit.results]
                results = plan.nests[unit].run(operands, avals)
                arrays.store(unit.results, list(map(_varying_as, results, avals)))
        else:
            with _at(unit):
                arrays.store(unit.results, _run_step(unit, arrays, enclose))
    outputs = zip(plan.graph.outputs, plan.jaxpr.outvars, strict=True)
    # A backward pass is planned by itself, and must learn the shardings of what is left for it.
    return [
        arrays.stated(arrays.whole(read, atom.aval), plan.placement.of(read))
        for read, atom in outputs
    ]


class _Arrays:
    """The traced value of each node, and of each view that XLA has had to make."""

    def __init__(self, inputs: Sequence[Any], devices: int, plan: Plan) -> None:
        self.devices = devices
        self.placement = plan.placement
        self._strict = plan.is_strict
        self._values: dict[Read, Any] = {}
        self.store(plan.graph.inputs, inputs)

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
        with jaxprs.on_mesh_of(aval):
            return sharded_like(self._made(read) if read.layout else self.base(read.node), aval)

    def known_specs(self, reads: Sequence[Read]) -> dict[str, Any]:
        """The parameter that tells one of our ops how these operands are sharded, if any is."""
        specs = tuple(map(self.placement.of, reads))
        return {"known_specs": specs} if any(map(any, specs)) else {}

    def stated(self, x: Any, spec: sharding.Spec) -> Any:
        if not any(spec) or not (mesh := jax.typeof(x).sharding.mesh).auto_axes:
            return x
        # On a mixed mesh, we know only the explicit part. To state that would undo the rest.
        if self.placement.mesh.explicit_axes and not placement.is_complete(spec, mesh):
            return x
        return placement.state(x, spec, mesh)

    def _made(self, read: Read) -> Any:
        if read not in self._values:
            x = self.view(read)
            if self.devices > 1 or (self._strict and x.dtype == as_bits.BFLOAT16):
                self._values[read] = partition.moved(x, self.devices)
            else:
                self._values[read] = views.rearrange(x)
        return self._values[read]


@contextlib.contextmanager
def _at(step: Step) -> Iterator[None]:
    """Keeps the source line, the named scopes and the mesh of the original equation."""
    names = source_info_util.current_name_stack() + step.site.name_stack
    line = source_info_util.user_context(step.site.traceback, name_stack=names)
    with line, step.eqn.ctx.manager:
        yield


def _run_step(step: Step, arrays: _Arrays, enclose: Enclose) -> list[Any]:
    eqn, params = step.eqn, dict(step.eqn.params)
    if step.kind:
        return [sharded_like(_run_our_op(step, arrays), step.results[0].aval)]
    if step.role is Role.ELEMENTWISE:
        operands = [
            arrays.whole(read, step.results[0].aval)
            if aval.shape or read.node.aval.shape
            else arrays.base(read.node)
            for read, aval in zip(step.reads, jaxprs.types(eqn.invars), strict=False)
        ]
        return jaxprs.bind(eqn, operands, params)
    operands = list(map(arrays.whole, step.reads, jaxprs.types(eqn.invars)))
    is_scan = eqn.primitive is lax.scan_p
    if step.strict and is_scan:
        eqn, operands = as_bits.scan_over_bits(eqn, operands)
        params = dict(eqn.params)
    for name in step.rule.bodies:
        known = known_inputs(step) if is_scan and not step.strict else {}
        enclosed = functools.partial(enclose, strict=step.strict, known=known)
        params[name] = jax.tree.map(enclosed, params[name])
        with_shardings = functools.partial(_with_shardings, step, name, arrays)
        params[name] = jax.tree.map(with_shardings, params[name])
    if step.strict and step.rule.copies:
        return as_bits.bind(eqn, operands, arrays.devices)
    results = jaxprs.bind(eqn, operands, params)
    return as_bits.restored(results, jaxprs.types(step.eqn.outvars)) if is_scan else results


def _with_shardings(step: Step, name: str, arrays: _Arrays, body: Any) -> Any:
    """A body is planned when it is lowered, so it starts by stating how its inputs are sharded."""
    specs = arrays.placement.of_body_inputs(step, name, body)
    if not any(map(any, specs)):
        return body
    jaxpr, constants = jaxprs.opened(body)

    def function(*inputs: Any) -> list[Any]:
        return jaxprs.evaluate(jaxpr, [*constants, *map(arrays.stated, inputs, specs)])

    avals = jaxprs.types(jaxpr.invars[len(constants) :])
    closed = jaxprs.trace_in_context(step.eqn, function, avals)
    return closed if hasattr(body, "consts") else closed.jaxpr


def _run_our_op(step: Step, arrays: _Arrays) -> Any:
    """It reads views where they lie."""
    assert step.kind is not None
    params = dict(step.eqn.params)
    layouts = params.pop("layouts")
    reads = step.reads if step.fragment else list(map(Read.viewed, step.reads, layouts))
    operands = list(map(arrays.view, reads))
    if "inplace" in params:
        params["inplace"] = None
    return step.kind.apply(operands, **params, **arrays.known_specs(reads))


def _run_region(region: Region, arrays: _Arrays) -> None:
    program = Program([read.node.aval.dtype for read in region.inputs])
    values = {read: number for number, read in enumerate(region.inputs)}
    for step in region.steps:
        assert step.fragment is not None
        operands = [values[read] for read in step.reads]
        result = program.include(step.fragment.program, operands, step.fragment.result)
        values[Read(step.results[0])] = result
    outputs = tuple(values[Read(node)] for node in region.outputs)
    if region.closing:
        total = _run_closed(region, region.closing, program, outputs[0], arrays)
        arrays.store(region.closing.step.results, [total])
        return
    results = REGION.primitive.bind(
        *(arrays.base(read.node) for read in region.inputs),
        layouts=tuple(read.layout for read in region.inputs),
        program=program,
        outputs=outputs,
        aliases=tuple(region.aliases.items()),
        avals=tuple(node.aval for node in region.outputs),
        **arrays.known_specs(region.inputs),
    )
    arrays.store(region.outputs, results)


def _run_closed(
    region: Region, closing: Closing, program: Program, output: int, arrays: _Arrays
) -> Any:
    shape, aval = region.steps[0].shape, closing.step.results[0].aval
    total = MAP_REDUCE[closing.reduction].apply(
        list(map(arrays.view, region.inputs)),
        program=program,
        output=output,
        axes=closing.axes,
        dtype=aval.dtype,
        **arrays.known_specs(region.inputs),
    )
    terms = math.prod(shape[axis] for axis in closing.axes)
    if closing.step.rule.reduction is SUM and starts_from_zero(terms):
        total = _without_negative_zero(total)
    return sharded_like(_varying_as(sharding.reshape(total, aval.shape), aval), aval)


def _without_negative_zero(x: Any) -> Any:
    """x + 0, which XLA would simplify to x."""
    if x.dtype in dtypes.COMPLEX:
        return lax.complex(_without_negative_zero(x.real), _without_negative_zero(x.imag))
    return jnp.where(x == 0, jnp.zeros_like(x), x) if x.dtype in dtypes.FLOATS else x


def _varying_as(x: Any, aval: Any) -> Any:
    missing = aval.manual_axis_type.varying - jax.typeof(x).manual_axis_type.varying
    return lax.pcast(x, tuple(missing), to="varying") if missing else x
