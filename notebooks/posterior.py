"""NumPyro's NUTS on a dose-response model. Nothing here knows of jax_ops."""

import hashlib

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

TRUTH = {"midpoint": 1.5, "steepness": 2.5, "top": 3.0, "noise": 0.3}


def curve(dose, midpoint, steepness, top):
    """Hill's equation."""
    return top / (1 + (midpoint / dose) ** steepness)


def measurements():
    dose = jnp.linspace(0.1, 5, 1000)
    errors = TRUTH["noise"] * jax.random.t(jax.random.key(0), 4, dose.shape)
    return dose, curve(dose, TRUTH["midpoint"], TRUTH["steepness"], TRUTH["top"]) + errors


def model(dose, response):
    midpoint = numpyro.sample("midpoint", dist.LogNormal(0, 1))
    steepness = numpyro.sample("steepness", dist.LogNormal(0, 1))
    top = numpyro.sample("top", dist.LogNormal(0, 1))
    noise = numpyro.sample("noise", dist.HalfNormal(1))
    mean = curve(dose, midpoint, steepness, top)
    numpyro.sample("response", dist.StudentT(4, mean, noise), obs=response)


def fit(key):
    mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=10_000, progress_bar=False)
    mcmc.run(key, *measurements())
    return mcmc.get_samples()


def fingerprint(draws):
    return hashlib.sha256(np.stack(jax.tree.leaves(draws)).tobytes()).hexdigest()[:16]


if __name__ == "__main__":
    draws = fit(jax.random.key(1))
    print(fingerprint(draws), f"mean steepness {draws['steepness'].mean():.6f}")
