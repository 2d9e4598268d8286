"""An op in the body of a reducer is an error in Python, however it gets there. XLA would abort."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_ops as jo
from support.helpers import assert_same_bits

X, ZERO = np.linspace(0.1, 1, 8, dtype=np.float32), np.float32(0)

REDUCERS = {
    "scatter": lambda f, x: x.at[np.array([1, 2])].apply(f),
    "reduce": lambda f, x: lax.reduce(x, ZERO, lambda a, b: f(a) + b, [0]),
    "reduce_window": lambda f, x: lax.reduce_window(
        x, ZERO, lambda a, b: f(a) + b, [2], [1], "SAME"
    ),
}


def with_custom_jvp(f):
    wrapped = jax.custom_jvp(lambda v: f(v))
    wrapped.defjvp(lambda primals, tangents: (f(*primals), *tangents))
    return wrapped


def as_artifact(f):
    export = jax.export.export(jax.jit(f), disabled_checks=jo.export_checks())
    return jax.export.deserialize(export(ZERO).serialize()).call


WRAPPERS = {
    "artifact": as_artifact,
    "nothing": lambda f: f,
    "jit": lambda f: jax.jit(lambda v: f(v)),
    "two jits": lambda f: jax.jit(lambda v: jax.jit(lambda w: f(w))(v) * 2),
    "cond": lambda f: lambda v: lax.cond(v > 0, f, lambda w: w, v),
    "scan": lambda f: lambda v: lax.scan(lambda w, _: (f(w), None), v, length=2)[0],
    "while": lambda f: lambda v: lax.while_loop(lambda w: w < 1, f, v),
    "remat": jax.checkpoint,
    "custom_jvp": with_custom_jvp,
    "composite": lambda f: lax.composite(lambda v: f(v), "test.f"),
    "grad": lambda f: jax.jit(jax.grad(f)),
    "fuse": lambda f: jax.jit(jo.fuse(lambda v: f(v))),
    "strict": lambda f: jax.jit(jo.fuse(lambda v: f(v), strict=True)),
}


def refused(op=r"\w+", reducer=r"\w+"):
    return pytest.raises(NotImplementedError, match=rf"jax_ops\.{op}: .* body of a {reducer}\. Use")


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_it_is_refused_behind_any_wrapper(reducer, wrapper):
    with refused(reducer=reducer):
        REDUCERS[reducer](WRAPPERS[wrapper](jo.exp), jnp.asarray(X))


@pytest.mark.parametrize("reducer", REDUCERS)
def test_the_twin_works_there(reducer):
    for twin in (jax.jit(jo.reference.exp), as_artifact(jo.reference.exp)):
        assert np.all(REDUCERS[reducer](twin, jnp.asarray(X)) > 0)


@pytest.mark.parametrize(
    ("name", "op"),
    [
        ("exp", lambda v: jo.exp(v)),
        ("sum", lambda v: jo.sum(v)),
        ("cumsum", lambda v: jo.cumsum(v)[0]),
        ("segment_sum", lambda v: jo.segment_sum(v, 0, 1)[0]),
        ("matmul", lambda v: jo.matmul(v[None], v[None])),
    ],
)
def test_the_error_names_the_op(name, op):
    with refused(name):
        jnp.asarray(X).at[0].apply(jax.jit(op))


def test_a_function_that_was_first_lowered_outside_the_reducer():
    f = jax.jit(lambda v: jo.exp(v))
    program = jax.jit(lambda x: (f(x[0]), x.at[1].apply(f)))
    for _ in range(2):  # The second call must not find the module in a cache.
        with refused("exp"):
            program(X)


@pytest.mark.filterwarnings("ignore:jax_ops has no kernels")
@pytest.mark.parametrize("platforms", [["cuda"], ["cpu", "cuda"], ["tpu", "cpu"]], ids="+".join)
def test_an_export_is_refused(platforms):
    program = jax.jit(lambda x: x.at[1].apply(jax.jit(lambda v: jo.exp(v))))
    with refused("exp"):
        jax.export.export(program, platforms=platforms, disabled_checks=jo.export_checks())(X)


def test_a_refusal_leaves_later_programs_alone():
    f = jax.jit(lambda v: jo.exp(v))
    with refused() as kept:  # Its traceback keeps the module alive.
        jnp.asarray(X).at[1].apply(f)
    beside = jax.jit(lambda x: (f(x[0]), x.at[1].apply(jax.jit(jnp.negative))))
    assert_same_bits(beside(X)[0], jo.exp(X[0]))
    assert kept.traceback
