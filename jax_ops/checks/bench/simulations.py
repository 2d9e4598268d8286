"""Programs as scientists write them: loops over small arrays, pair sums and factorizations."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import gammaln

from jax_ops.checks.bench.workloads import Workload


def student_t_leapfrog() -> Workload:
    """HMC's inner loop on a hierarchical Student-t regression, written as NumPyro writes it."""
    rng = np.random.default_rng(0)
    group, x = rng.integers(0, 20, 4000), rng.normal(size=4000)
    effects = 0.5 * rng.normal(size=20)
    y = effects[group] + 1.5 * x + 0.5 * rng.standard_t(4, 4000)

    def potential(q: Any, group: Array, x: Array, y: Array) -> Any:
        a, b, nu, scale = q[:20], q[20], jnp.exp(q[21]), jnp.exp(q[22])
        z = (y - a[group] - b * x) / scale
        norm = (
            jnp.log(scale) + 0.5 * jnp.log(nu * np.pi) + gammaln(0.5 * nu) - gammaln(0.5 * (nu + 1))
        )
        # A float exponent, as in NumPyro's StudentT.log_prob. XLA turns it into z * z.
        return jnp.sum(0.5 * (nu + 1) * jnp.log1p(z**2.0 / nu) + norm) + 0.5 * jnp.sum(q * q)

    def leapfrog(q: Any, p: Any, *data: Any) -> Any:
        def step(state: Any, _: Any) -> Any:
            q = state[0] + 1e-3 * state[1]
            energy, force = jax.value_and_grad(potential)(q, *data)
            return (q, state[1] - 1e-3 * force), energy

        return jax.lax.scan(step, (q, p), length=64)

    return leapfrog, (np.r_[effects, 1.5, 1.4, -0.7], rng.normal(size=23), group, x, y)


def gp_marginal_likelihood() -> Workload:
    """A quasi-periodic GP's likelihood and gradient."""
    rng = np.random.default_rng(1)
    t = np.sort(rng.uniform(0, 50, 200))
    y = np.sin(t) + 0.1 * rng.normal(size=200)

    def nll(p: Any, t: Array, y: Array) -> Any:
        amplitude, period, length, noise = jnp.exp(p)
        lag = t[:, None] - t
        k = amplitude * jnp.exp(-(jnp.sin(np.pi * lag / period) ** 2) - 0.5 * (lag / length) ** 2)
        lower = jnp.linalg.cholesky(k + noise * jnp.eye(t.size))
        white = jax.scipy.linalg.solve_triangular(lower, y, lower=True)
        return 0.5 * white @ white + jnp.log(jnp.diag(lower)).sum()

    return jax.value_and_grad(nll), (np.array([0.0, 1.8, 3.0, -4.0]), t, y)


def kuramoto_sivashinsky() -> Workload:
    """A pseudo-spectral PDE solver (ETD2RK) on 1024 points."""
    u0 = 0.1 * np.random.default_rng(2).normal(size=1024)

    def solve(u0: Array, h: Any) -> Any:
        k = jnp.arange(513) / 64
        z = h * (k**2 - k**4)
        safe = jnp.where(z == 0, 1.0, z)
        phi1 = jnp.where(z == 0, 1.0, jnp.expm1(safe) / safe)
        phi2 = jnp.where(z == 0, 0.5, (jnp.expm1(safe) - safe) / safe**2)

        def nonlinear(v: Any) -> Any:
            return -0.5j * k * jnp.fft.rfft(jnp.fft.irfft(v) ** 2)

        def step(_: Any, v: Any) -> Any:
            n = nonlinear(v)
            a = jnp.exp(z) * v + h * phi1 * n
            return a + h * phi2 * (nonlinear(a) - n)

        return jnp.fft.irfft(jax.lax.fori_loop(0, 200, step, jnp.fft.rfft(u0)))

    return solve, (u0, np.float64(0.1))


def kalman_filter() -> Workload:
    """A 4-state tracker's likelihood over 1,000 steps, with solves of 2x2 matrices."""
    rng = np.random.default_rng(3)
    track = np.cumsum(np.cumsum(0.01 * rng.normal(size=(1000, 2)), 0), 0) + 0.5 * rng.normal(
        size=(1000, 2)
    )
    a, h = np.eye(4) + np.eye(4, k=2), np.eye(2, 4)

    def likelihood(noise: Array, track: Array) -> Any:
        def step(state: Any, y: Array) -> Any:
            m, p = a @ state[0], a @ state[1] @ a.T + noise[0] * jnp.eye(4)
            s, r = h @ p @ h.T + noise[1] * jnp.eye(2), y - h @ m
            gain = jnp.linalg.solve(s, h @ p).T
            return (m + gain @ r, p - gain @ s @ gain.T), -0.5 * (
                r @ jnp.linalg.solve(s, r) + jnp.linalg.slogdet(s)[1]
            )

        (mean, _), terms = jax.lax.scan(step, (jnp.zeros(4), jnp.eye(4)), track)
        return terms.sum(), mean

    return likelihood, (np.array([1e-4, 0.25]), track)


def lennard_jones() -> Workload:
    """Velocity Verlet for 216 periodic particles, with forces from jax.grad."""
    rng = np.random.default_rng(4)
    box = 6 * 1.15
    x0 = 1.15 * np.indices((6, 6, 6)).reshape(3, -1).T + 0.02 * rng.normal(size=(216, 3))

    def energy(x: Array) -> Any:
        d = x[:, None] - x
        d = d - box * jnp.round(d / box)
        same = jnp.eye(216, dtype=bool)
        r6 = jnp.where(same, 1.0, (d * d).sum(-1)) ** -3
        return 2 * jnp.where(same, 0.0, r6 * r6 - r6).sum()

    def run(x: Array, v: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            x, v, g = state
            v = v - 1e-3 * g
            x = x + 2e-3 * v
            g = jax.grad(energy)(x)
            return x, v - 1e-3 * g, g

        return jax.lax.fori_loop(0, 10, step, (x, v, jax.grad(energy)(x)))[:2]

    return run, (x0, 0.8 * rng.normal(size=(216, 3)))


def lorenz() -> Workload:
    """20,000 RK4 steps of three variables: nothing but scalar arithmetic."""

    def slope(s: Any) -> Any:
        return jnp.stack(
            [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]
        )

    def step(s: Any, _: Any) -> Any:
        a = slope(s)
        b = slope(s + 5e-5 * a)
        c = slope(s + 5e-5 * b)
        return s + 1e-4 / 6 * (a + 2 * b + 2 * c + slope(s + 1e-4 * c)), None

    return (lambda s: lax.scan(step, s, length=20_000)[0]), (np.array([1.0, 2.0, 20.0]),)


def orbit_gradient() -> Workload:
    """The gradient through 1,000 steps of four bodies."""

    def step(state: Any, _: Any) -> Any:
        x, v = state
        d = x[:, None] - x
        v = v - 1e-3 * (d * ((d * d).sum(-1, keepdims=True) + 0.1) ** -1.5).sum(1)
        return (x + 1e-3 * v, v), None

    def spread(x: Array) -> Any:
        return (lax.scan(step, (x, 0 * x), length=1000)[0][0] ** 2).sum()

    return jax.grad(spread), (np.random.default_rng(5).normal(size=(4, 3)),)


def heston_paths() -> Workload:
    """An option's price from 8,192 paths of 50 steps: random numbers in a loop."""

    def price(seed: int, spot: Array) -> Any:
        def step(state: Any, key: Array) -> Any:
            log_spot, variance = state
            z = jax.random.normal(key, (2, 8192), jnp.float32)
            width = jnp.sqrt(jnp.maximum(variance, 0) * 0.02)
            log_spot += (0.03 - variance / 2) * 0.02 + width * z[0]
            return (
                log_spot,
                variance + 0.04 * (0.05 - variance) + 0.3 * width * (0.8 * z[1] - 0.6 * z[0]),
            ), None

        start = jnp.full(8192, jnp.log(spot)), jnp.full(8192, 0.05, jnp.float32)
        (log_spot, _), _ = lax.scan(step, start, jax.random.split(jax.random.key(seed), 50))
        return jnp.maximum(jnp.exp(log_spot) - 100, 0).mean()

    return price, (np.int32(0), np.float32(100))


def roughness() -> Workload:
    """Sums of squared differences along each axis of a 128^3 grid."""
    field = np.random.default_rng(6).standard_normal((128, 128, 128), np.float32)
    return (lambda x: sum(jnp.sum(jnp.diff(x, axis=axis) ** 2) for axis in range(3))), (field,)
