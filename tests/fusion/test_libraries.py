"""Real third-party code, unchanged, under `fuse`."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from support.helpers import our_calls

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # Their own, on some versions of JAX.
    import diffrax
    import equinox as eqx
    import numpyro
    import numpyro.distributions as dist
    import optax
    from numpyro.infer.util import log_density

RANDOM = np.random.default_rng(0)


def assert_close(got, want, tolerance):
    for ours, theirs in zip(*(jax.tree.leaves(x) for x in (got, want)), strict=True):
        if isinstance(theirs, jax.Array):
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            assert ours == theirs


@pytest.mark.parametrize("strict", [False, True])
def test_a_numpyro_log_density_and_its_gradient(strict, x64):
    def model(x, groups, heights, counts):
        effects = numpyro.sample("effects", dist.Normal().expand([5]))
        power = numpyro.sample("power", dist.Gamma(2, 2))
        mean = effects[groups] + x**power
        numpyro.sample("heights", dist.StudentT(4, mean, power), obs=heights)
        numpyro.sample("counts", dist.Poisson(jax.nn.softplus(mean)), obs=counts)

    def density(parameters, *data):
        return log_density(model, data, {}, parameters)[0]

    n = 3000
    data = (
        RANDOM.uniform(1, 2, n),
        RANDOM.integers(0, 5, n),
        RANDOM.normal(size=n),
        RANDOM.poisson(2, n),
    )
    args = {"effects": RANDOM.normal(size=5), "power": jnp.asarray(0.8)}, *data
    want = jax.jit(jax.value_and_grad(density))(*args)
    for fused in (
        jo.fuse(jax.value_and_grad(density), strict=strict),
        jax.value_and_grad(jo.fuse(density, strict=strict)),
    ):
        assert our_calls(fused, *args)
        assert_close(fused(*args), want, 1e-10)


def test_a_diffrax_solve_and_its_gradient(x64):
    def final_energy(damping, angles):
        term = diffrax.ODETerm(lambda t, y, _: (y[1], -jnp.tan(y[0]) - damping * y[1]))
        controller = diffrax.PIDController(rtol=1e-6, atol=1e-6)
        solution = diffrax.diffeqsolve(
            term, diffrax.Tsit5(), 0, 2, 0.1, (angles, 0 * angles), stepsize_controller=controller
        )
        return sum(jnp.sum(y**2) for y in solution.ys)

    args = jnp.asarray(0.3), jnp.linspace(-1, 1, 2000)
    assert our_calls(jo.fuse(final_energy), *args)
    want = jax.jit(jax.value_and_grad(final_energy))(*args)
    assert_close(jax.value_and_grad(jo.fuse(final_energy))(*args), want, 1e-9)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("strict", [False, True])
def test_an_equinox_training_step_with_optax(strict):
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-2))

    def step(model, state, x, labels):
        def loss(model):
            logits = jax.vmap(model)(x)
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

        value, gradients = eqx.filter_value_and_grad(loss)(model)
        updates, state = optimizer.update(gradients, state, eqx.filter(model, eqx.is_array))
        return eqx.apply_updates(model, updates), state, value

    model = eqx.nn.MLP(8, 4, 64, 2, activation=jnp.sin, key=jax.random.key(0))
    batch = np.float32(RANDOM.normal(size=(256, 8))), RANDOM.integers(0, 4, 256)
    args = model, optimizer.init(eqx.filter(model, eqx.is_array)), *batch
    assert jo.explain(step, strict=strict)(*args).regions
    assert_close(jo.fuse(step, strict=strict)(*args), eqx.filter_jit(step)(*args), 1e-4)
