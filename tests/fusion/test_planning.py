"""What becomes a region, what stays with XLA, the limits of a program, and `explain`."""

import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_ops as jo
from jax_ops.fusion import planning
from op_by_op import op_by_op
from support.compiling import engine_only
from support.helpers import FULL, assert_same_bits, instructions, our_calls

strict = functools.partial(jo.fuse, strict=True)
X = jnp.asarray(np.random.default_rng(0).uniform(0.1, 1, (200, 200)), jnp.float32)


@pytest.fixture(autouse=True)
def _without_compiled_code():
    """These are the plans of exports, of sharded programs and of GPUs."""
    with engine_only():
        yield


def temporary_bytes(function, *args):
    return jax.jit(function).lower(*args).compile().memory_analysis().temp_size_in_bytes


def regions(function, *args, **options):
    return [region.primitives for region in jo.explain(function, **options)(*args).regions]


def test_one_call_takes_casts_selects_views_and_several_results():
    def f(x, row, counts):
        y = jnp.tan(x.T[::-1, 1:]) ** 3 + row[1:] * counts[:, :-1].astype(x.dtype)
        return jnp.where(y > 1, y, 0.5), jnp.cbrt(y), y < 2

    args = X, X[0], X.astype(jnp.uint8)
    assert our_calls(jo.fuse(f), *args) == 1
    assert instructions(jo.fuse(f), *args) - {"tuple", "get-tuple-element"} == {"custom-call"}


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("reduce", [jnp.sum, jnp.max, jo.sum, jo.mean, jo.min])
def test_a_reduction_closes_a_region(reduce, axis):
    def f(row):
        return reduce(jnp.tan(row[:, None] - row)[:, :, None], axis)

    assert our_calls(jo.fuse(f), X[0]) == 1
    assert temporary_bytes(jo.fuse(f), X[0]) < 1000
    ours = getattr(jo, reduce.__name__)
    assert_same_bits(jo.fuse(f)(X[0]), ours(jo.tan(X[0, :, None] - X[0])[:, :, None], axis))


def test_reductions_that_we_lack_stay_with_xla():
    def f(x):
        return jnp.tan(x * 1j).max(), x[:2].ravel().astype(jnp.float8_e4m3fnuz).cumsum()[0]

    for got, want in zip(jo.fuse(f)(X), f(X), strict=True):
        np.testing.assert_allclose(np.complex64(got.item()), want.item(), rtol=1e-5)


def test_common_subexpressions_are_merged():
    found = regions(lambda x: jnp.tan(x[1:] + 1) / jnp.tan(x[1:] + 1), X)
    assert found == [{"add": 1, "tan": 1, "div": 1}]


def test_work_on_a_broadcast_operand_is_done_at_its_own_size():
    def f(x, row):
        return jnp.tan(jnp.broadcast_to(row, x.shape) + 1) * x

    small, large = jo.explain(f, strict=True)(X, X[0]).regions
    assert (small.primitives, large.primitives) == ({"add": 1, "tan": 1}, {"mul": 1})
    assert "[200]" in small.note
    assert temporary_bytes(strict(f), X, X[0]) == X[0].nbytes


def test_a_region_does_not_close_around_another_step():
    def f(x):
        y = jnp.tan(x)
        return y + y.T + jnp.roll(y, 1, 0)

    assert regions(f, X, strict=True) == [{"tan": 1}, {"add": 2}]
    y = np.asarray(jo.tan(X))
    assert_same_bits(strict(f)(X), y + y.T + np.roll(y, 1, 0))


def test_a_value_is_computed_where_it_is_needed():
    def f(x):
        early = jnp.cos(x)
        return jnp.roll(jnp.sin(x), 1, 0) * early

    assert regions(f, X, strict=True) == [{"sin": 1}, {"cos": 1, "mul": 1}]


@pytest.mark.parametrize("first", [jo.sin, jo.cos])
def test_a_sine_and_cosine_that_share_their_reduction_keep_their_bits(first, x64):
    def f(x):
        y = jo.negative(first(x))
        return jo.sin(x), jo.multiply(jo.cos(x), y), jo.atan2(jo.cos(y), jo.sin(y))

    x = np.concatenate([[0, -0.0, np.inf, np.nan, 5e-324], np.geomspace(1e-9, 1e300, 3001)])
    for got, want in zip(strict(f)(x), f(x), strict=True):
        assert_same_bits(got, want)


def long_chain(x, steps):
    for _ in range(steps):
        x = jnp.sin(x) + x
    return x


@pytest.mark.parametrize(
    ("f", "calls"),
    [
        (lambda x: [long_chain(x, 600)], 2),
        (lambda x: [sum(x / (n + 0.5) for n in range(100))], 2),
        (lambda x: [x := jnp.sin(x) for _ in range(150)], 3),
    ],
    ids=["instructions", "inputs", "outputs"],
)
def test_a_region_past_a_limit_is_split(f, calls):
    assert our_calls(strict(f), X[0]) == calls
    assert_same_bits(strict(f)(X[0]), op_by_op(f, X[0]))


def test_planning_is_linear():
    """Counted in Python calls, which no busy machine disturbs."""

    def tangled(x, steps):
        kept = []
        for step in range(steps):
            x = jnp.tan(x) * x.sum() if step % 500 == 0 else jnp.tan(x) + x[::-1]
            kept.append(long_chain(x, 3))
        return functools.reduce(jnp.add, kept)

    def work(equations):
        jaxpr = jax.make_jaxpr(functools.partial(tangled, steps=equations // 10))(X[0]).jaxpr
        assert len(jaxpr.eqns) >= equations - 10
        calls = 0

        def count(*_):
            nonlocal calls
            calls += 1

        sys.setprofile(count)
        try:
            planning.plan(jaxpr, True, ["cpu"])
        finally:
            sys.setprofile(None)
        return calls / equations

    assert work(100_000 if FULL else 5000) < 1.1 * work(500)


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (lambda x: jnp.tan(x[0, :100]), "under 256 elements"),
        (
            lambda x: lax.scan(lambda c, s: (jnp.tan(c + s), c), 0.0, x.ravel()),
            "under 256 elements",
        ),
        (lambda x: x * x + 1, "XLA is as fast at these ops"),
        (lambda x: x[:, :4].cumsum(1), "XLA is as fast at it"),
        (lambda x: x @ x, "XLA is as fast at it"),
        (lambda x: jnp.linalg.eigvals(x), "we have no kernel for it"),
        (lambda x: jnp.concatenate([x, x]), "it only moves data"),
    ],
)
def test_the_default_mode_leaves_to_xla_what_xla_does_better(f, reason):
    assert our_calls(jo.fuse(f), X) == 0
    assert reason in [entry.note for entry in jo.explain(f)(X).left_to_xla]


def test_the_default_mode_takes_a_long_cumsum():
    assert regions(lambda x: x.cumsum(0), X) == [
        {"jo.cumsum": 1},
        {"jo.add": 1},
    ]  # It starts from +0.


def test_explain_estimates_gains_and_its_summary_fits_a_screen():
    def f(x):
        for _ in range(50):
            x = jnp.roll(jnp.tan(x), 1, 0)
        return x

    explanation = jo.explain(f, strict=True)(X)
    assert [region.gain > 0 for region in explanation.regions] == [True] * 50
    assert jo.explain(lambda x: x + 1, strict=True)(X).regions[0].gain < 0
    assert len(explanation.summary.splitlines()) < 24 < len(str(explanation).splitlines())


def test_explain_shows_regions_reasons_and_source_lines():
    def f(x, *, steps):
        y = lax.fori_loop(0, steps, lambda _, c: jnp.where(c < 1, jo.tan(c), c), x)
        return y @ y

    line = f.__code__.co_firstlineno
    explanation = jo.explain(f)(X, steps=3)
    assert str(explanation).startswith("3 primitives in 1 call to jax_ops; ")
    assert "Region 1, in scan: over [200,200], from 1 array, 1 result\n" in str(explanation)
    assert f"µs a run\n  at test_planning.py:{line + 1}\n" in str(explanation)
    assert f"XLA is as fast at it\n  dot_general\n  at test_planning.py:{line + 2}" in str(
        explanation
    )
    table = explanation._repr_html_()
    assert table.count("<tr>") == 1 + len(explanation.regions) + len(explanation.left_to_xla)
    assert f"test_planning.py:{line + 2}</td>" in table
