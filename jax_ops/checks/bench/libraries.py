"""Other people's libraries, called as their users call them. None is a dependency."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.checks.bench.workloads import Workload


def numpyro_nuts() -> Workload:
    """100 draws of NUTS, from a logistic regression on 1,000 rows of 8 features."""
    numpyro = importlib.import_module("numpyro")
    rng = np.random.default_rng(20)
    features = rng.normal(size=(1000, 8))
    labels = rng.random(1000) < 1 / (1 + np.exp(-features @ rng.normal(size=8)))

    def model() -> None:
        weights = numpyro.sample("weights", numpyro.distributions.Normal(jnp.zeros(8)))
        numpyro.sample("y", numpyro.distributions.Bernoulli(logits=features @ weights), obs=labels)

    kernel = numpyro.infer.NUTS(model, step_size=0.04, adapt_step_size=False)

    def draws(state: Any) -> Any:
        def step(state: Any, _: None) -> Any:
            state = kernel.sample(state, (), {})
            return state, state.z

        return lax.scan(step, state, length=100)[1]

    return draws, (kernel.init(jax.random.key(0), 0, None, (), {}),)


def diffrax_ensemble() -> Workload:
    """Adaptive solves of a predator and its prey, from 256 starting points."""
    diffrax = importlib.import_module("diffrax")

    def slope(t: Array, y: Array, _: None) -> Array:
        return jnp.stack([1.5 * y[0] - y[0] * y[1], y[0] * y[1] - 3 * y[1]])

    def solve(start: Array) -> Any:
        controller = diffrax.PIDController(rtol=1e-6, atol=1e-8)
        term, solver = diffrax.ODETerm(slope), diffrax.Tsit5()
        return diffrax.diffeqsolve(
            term, solver, 0, 10, 0.1, start, stepsize_controller=controller
        ).ys

    return jax.vmap(solve), (np.random.default_rng(21).uniform(0.5, 2, (256, 2)),)


def tinygp_likelihood() -> Workload:
    """A quasiseparable Gaussian process's likelihood and gradient, on 5,000 points."""
    tinygp = importlib.import_module("tinygp")
    rng = np.random.default_rng(22)
    times = np.sort(rng.uniform(0, 500, 5000))

    def likelihood(logs: Array, times: Array, values: Array) -> Any:
        scale, sigma, noise = jnp.exp(logs)
        kernel = tinygp.kernels.quasisep.Matern32(scale, sigma)
        process = tinygp.GaussianProcess(kernel, times, diag=noise, assume_sorted=True)
        return process.log_probability(values)

    values = np.sin(times) + 0.1 * rng.normal(size=5000)
    return jax.value_and_grad(likelihood), (np.array([0.5, 0.0, -4.0]), times, values)


def installed() -> list[Callable[[], Workload]]:
    """Each program's name starts with that of its library."""
    programs = (numpyro_nuts, diffrax_ensemble, tinygp_likelihood)
    return [x for x in programs if importlib.util.find_spec(x.__name__.partition("_")[0])]
