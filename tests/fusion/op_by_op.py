"""An oracle for strict mode: walks a jaxpr, and makes one eager call for each primitive."""

import jax
import jax.numpy as jnp
from jax.extend.core import Literal

import jax_ops as jo
from jax_ops.fusion import rules
from jax_ops.fusion.rules.rule import call

_BODY = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}
_REDUCTIONS = {"reduce_sum": jo.sum, "reduce_max": jo.max, "reduce_min": jo.min}


def op_by_op(function, *args):
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    return jax.tree.unflatten(jax.tree.structure(shapes), _evaluate(closed, jax.tree.leaves(args)))


def _evaluate(closed, inputs):
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *inputs], strict=True))

    def read(atom):
        return jnp.asarray(atom.val if isinstance(atom, Literal) else values[atom], atom.aval.dtype)

    for eqn in jaxpr.eqns:
        results = jax.tree.leaves(_apply(eqn, list(map(read, eqn.invars))))
        values.update(zip(eqn.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _apply(eqn, operands):
    name = eqn.primitive.name
    has_floats = any(jnp.issubdtype(x.aval.dtype, jnp.inexact) for x in (*eqn.invars, *eqn.outvars))
    if name in _BODY:
        return _evaluate(eqn.params[_BODY[name]], operands)
    if has_floats and (formula := rules.rule_of(eqn).formula):
        supplied = {"result": eqn.outvars[0].aval, "constants": [None] * len(operands)}
        return call(formula, operands, eqn.params | supplied)
    if has_floats and name in _REDUCTIONS:
        result = _REDUCTIONS[name](*operands, eqn.params["axes"])
        return (
            jo.add(result, 0) if name == "reduce_sum" and result.size < operands[0].size else result
        )
    if has_floats and name == "cumsum":
        flipped = [eqn.params["axis"]] * eqn.params["reverse"]
        sums = jnp.flip(jo.cumsum(jnp.flip(*operands, flipped), eqn.params["axis"]), flipped)
        return jo.add(sums, 0) if sums.shape[eqn.params["axis"]] > 1 else sums
    return eqn.primitive.bind(*operands, **eqn.params)
