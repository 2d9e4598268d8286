"""Follows shardings through a strict program where its types do not: along automatic mesh axes.

That includes the stretches that JAX itself, and our definitions, run with explicit axes made
automatic. An op that is told its operands' shardings can leave a summed axis where it lies. As in
lowering/placement.py, a wrong guess would cost traffic, and could not change a result.
"""

from collections.abc import Sequence
from typing import Any

import jax
from jax import lax

from jax_ops.core import sharding
from jax_ops.core.sharding import Spec
from jax_ops.fusion import graph, jaxprs
from jax_ops.fusion.graph import Graph, Node, Read, Role, Step
from jax_ops.lowering.placement import fitted, of_sharding


class Placement:
    """For each array of a graph, the mesh axes that it is known to be sharded along."""

    def __init__(self, flat: Graph, mesh: Any = None, input_specs: Sequence[Spec] = ()) -> None:
        self.mesh = mesh
        self._specs: dict[Node, Spec] = {}
        if mesh is None:
            return
        # Any inputs before those with specs are constants.
        self._specs.update(zip(reversed(flat.inputs), reversed(input_specs), strict=False))
        for step in flat.steps:
            self._specs.update(zip(step.results, self._of_results(step), strict=False))

    def of(self, read: Read) -> Spec:
        aval = read.node.aval
        if self.mesh is None or not isinstance(aval, jax.core.ShapedArray):
            return (None,) * len(getattr(read.layout or aval, "shape", ()))
        typed = sharding.spec_of(aval)
        spec = typed if aval.sharding.mesh.explicit_axes else self._specs.get(read.node, typed)
        return sharding.viewed(self.mesh, fitted(spec, aval.shape, self.mesh), read.layout)

    def of_body_inputs(self, step: Step, name: str, body: Any) -> list[Spec]:
        """A loop's or a branch's body takes the last operands. A scan takes slices of some."""
        if self.mesh is None or name != _BODY_WITH_RESULTS.get(step.name):
            return []
        avals = jaxprs.types(getattr(body, "jaxpr", body).invars)
        reads = step.reads[len(step.reads) - len(avals) :]
        specs = list(map(self.of, reads))
        return [
            spec[len(spec) - getattr(aval, "ndim", 0) :]
            for spec, aval in zip(specs, avals, strict=True)
        ]

    def _of_results(self, step: Step) -> Sequence[Spec]:
        primitive, params = step.eqn.primitive, step.eqn.params
        shapes = [getattr(node.aval, "shape", ()) for node in step.results]
        if step.name == "sharding_constraint":
            return [of_sharding(params["sharding"], shapes[0], self.mesh)]
        specs = list(map(self.of, step.reads))
        if not any(map(any, specs)):
            return []
        if step.role is Role.ELEMENTWISE:
            return [sharding.first_claims(specs)]
        if step.kind:
            own = {name: x for name, x in params.items() if name != "layouts"}
            reads = list(map(Read.viewed, step.reads, params["layouts"]))
            signature = step.kind.signature([_shape_of(read) for read in reads], **own)
            return [sharding.first_claims(signature.claims(self.mesh, list(map(self.of, reads))))]
        if primitive is lax.reshape_p and not params["dimensions"]:
            return [sharding.reshaped(self.mesh, specs[0], _shape_of(step.reads[0]), shapes[0])]
        if name := _BODY_WITH_RESULTS.get(step.name):
            body = jax.tree.leaves(params[name])[0]
            flat = graph.build(body, step.strict, False, None, {})
            inner = Placement(flat, self.mesh, self.of_body_inputs(step, name, body))
            return [
                sharding.first_claims([(None,) * len(shape), inner.of(read)])
                for shape, read in zip(shapes, flat.outputs, strict=True)
            ]
        if step.rule.bodies or (step.rule.definition and not step.rule.copies):
            return []
        return [self._alike(step.reads, specs, shape) for shape in shapes]

    def _alike(self, reads: Sequence[Read], specs: Sequence[Spec], shape: Any) -> Spec:
        """Gathers, pads and most other primitives keep an axis of the same place and length."""
        claims = []
        for read, spec in zip(reads, specs, strict=True):
            triples = zip(spec, _shape_of(read), shape, strict=False)
            kept = [entry if old == new else None for entry, old, new in triples]
            claims.append(fitted(kept, shape, self.mesh))
        return sharding.first_claims(claims)


# For the primitives whose bodies take their last operands: the one that gives the results.
_BODY_WITH_RESULTS = {"scan": "jaxpr", "while": "body_jaxpr", "cond": "branches", "remat2": "jaxpr"}


def _shape_of(read: Read) -> Any:
    return getattr(read.layout or read.node.aval, "shape", ())
