"""Realistic programs in plain `jax.numpy`, for timing `fuse`. They need `jax_enable_x64`.

Each function gives a program and its arguments; its name ends in the working precision.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy import stats
from jax.scipy.special import ndtr

Workload = tuple[Callable[..., Any], tuple[Any, ...]]


def _arrays(dtype: Any, *values: Any) -> tuple[Array, ...]:
    return tuple(jnp.asarray(value, dtype) for value in values)


def kepler_f64() -> Workload:
    """Radial velocities: 256 posterior orbits x 1000 epochs, six Newton steps."""

    def radial_velocity(t: Array, period: Array, ecc: Array, omega: Array, amplitude: Array) -> Any:
        mean = jnp.mod(2 * jnp.pi * t / period, 2 * jnp.pi)
        anomaly = mean + 0.85 * ecc * jnp.sign(jnp.sin(mean))
        for _ in range(6):
            residual = anomaly - ecc * jnp.sin(anomaly) - mean
            anomaly = anomaly - residual / (1 - ecc * jnp.cos(anomaly))
        true = 2 * jnp.arctan2(
            jnp.sqrt(1 + ecc) * jnp.sin(anomaly / 2),
            jnp.sqrt(1 - ecc) * jnp.cos(anomaly / 2),
        )
        return amplitude * (jnp.cos(true + omega) + ecc * jnp.cos(omega))

    r, n = np.random.default_rng(0), 256
    return jax.vmap(radial_velocity, (None, 0, 0, 0, 0)), _arrays(
        np.float64,
        np.sort(r.uniform(0, 3000, 1000)),
        r.uniform(3, 400, n),
        r.uniform(0, 0.8, n),
        r.uniform(-np.pi, np.pi, n),
        r.uniform(1, 100, n),
    )


def black_scholes_f64() -> Workload:
    """Price, delta, vega, theta, rho and gamma of 400k calls by vmap(grad)."""

    def price(spot: Array, vol: Array, tau: Array, rate: Array, strike: Array) -> Any:
        width = vol * jnp.sqrt(tau)
        d1 = (jnp.log(spot / strike) + (rate + vol**2 / 2) * tau) / width
        return spot * ndtr(d1) - strike * jnp.exp(-rate * tau) * ndtr(d1 - width)

    def greeks(*a: Any) -> Any:
        value, first = jax.value_and_grad(price, (0, 1, 2, 3))(*a)
        return value, *first, jax.grad(jax.grad(price))(*a)

    r = np.random.default_rng(3)
    ranges = (50, 150), (0.1, 0.6), (0.05, 3), (0, 0.08), (50, 150)
    return jax.vmap(greeks), _arrays(np.float64, *(r.uniform(a, b, 400_000) for a, b in ranges))


def srgb_to_lab_f32() -> Workload:
    """A 480 x 640 channels-last sRGB frame to CIE lightness, chroma and hue."""
    to_xyz = np.array(
        [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
    )
    to_xyz = (to_xyz / to_xyz.sum(1, keepdims=True)).T.astype(np.float32)

    def convert(image: Array) -> Any:
        c = image.astype(jnp.float32) / 255
        linear = jnp.where(c > 0.04045, ((c + 0.055) / 1.055) ** 2.4, c / 12.92)
        xyz = linear @ to_xyz
        g = jnp.where(xyz > 216 / 24389, jnp.cbrt(xyz), (24389 / 27 * xyz + 16) / 116)
        a, b = 500 * (g[..., 0] - g[..., 1]), 200 * (g[..., 1] - g[..., 2])
        return jnp.stack([116 * g[..., 1] - 16, jnp.hypot(a, b), jnp.arctan2(b, a)], -1)

    return convert, _arrays(np.uint8, np.random.default_rng(6).integers(0, 256, (480, 640, 3)))


def atmosphere_f32() -> Workload:
    """Equivalent potential temperature, humidity and height on a 37 x 181 x 360 grid."""

    def diagnose(temp: Array, mixing: Array, levels: Array) -> Any:
        p = levels[:, None, None]
        vapour = p * mixing / (0.622 + mixing)
        saturation = 6.112 * jnp.exp(17.67 * (temp - 273.15) / (temp - 29.65))
        t_lcl = 2840 / (3.5 * jnp.log(temp) - jnp.log(vapour) - 4.805) + 55
        theta = temp * (1000 / p) ** (0.2854 * (1 - 0.28 * mixing))
        theta_e = theta * jnp.exp((3376 / t_lcl - 2.54) * mixing * (1 + 0.81 * mixing))
        virtual = temp * (1 + 0.61 * mixing)
        thickness = 29.27 * (virtual[1:] + virtual[:-1]) / 2 * jnp.log(p[:-1] / p[1:])
        return theta_e, jnp.clip(vapour / saturation, 0, 1), jnp.cumsum(thickness, axis=0)

    r, shape = np.random.default_rng(7), (37, 181, 360)
    levels = np.linspace(1000, 100, 37)
    sigma = levels[:, None, None] / 1000
    return diagnose, _arrays(
        np.float32,
        210 + 80 * sigma + r.normal(0, 4, shape),
        0.012 * sigma**3 * r.uniform(0.1, 1, shape),
        levels,
    )


def pendulum_ensemble_f64() -> Workload:
    """2048 driven, damped (chaotic) pendulums, 200 RK4 steps in lax.scan."""
    dt = 0.05

    def integrate(state: Array, drive: Array) -> Any:
        def slope(t: Array, s: Array) -> Any:
            return jnp.stack([s[1], drive * jnp.cos(2 / 3 * t) - s[1] / 2 - jnp.sin(s[0])])

        def step(s: Array, t: Array) -> Any:
            k1 = slope(t, s)
            k2 = slope(t + dt / 2, s + dt / 2 * k1)
            k3 = slope(t + dt / 2, s + dt / 2 * k2)
            k4 = slope(t + dt, s + dt * k3)
            return s + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4), None

        return lax.scan(step, state, dt * jnp.arange(200, dtype=state.dtype))[0]

    r = np.random.default_rng(9)
    return integrate, _arrays(np.float64, r.uniform(-3, 3, (2, 2048)), r.uniform(1, 1.5, 2048))


def egarch_scalar_scan_f64() -> Workload:
    """EGARCH volatility likelihood: a scalar recurrence over 200k returns."""

    def log_like(theta: Array, returns: Array) -> Any:
        base, memory, size, lean = theta

        def step(carry: Any, ret: Array) -> Any:
            log_var, total = carry
            z = ret * jnp.exp(-log_var / 2)
            total = total - (log_var + z**2) / 2
            return (base + memory * log_var + size * (jnp.abs(z) - 0.8) + lean * z, total), None

        zero = jnp.zeros((), returns.dtype)
        return lax.scan(step, (zero, zero), returns)[0][1]

    returns = np.random.default_rng(10).standard_t(6, 200_000)
    return log_like, _arrays(np.float64, [0.01, 0.95, 0.1, -0.05], returns)


def robust_regression_f64() -> Workload:
    """A Student's t likelihood of a power law through 200k points, with its gradient."""

    def log_like(theta: Array, x: Array, y: Array) -> Array:
        scale, exponent, log_noise, log_freedom = theta
        noise = jnp.exp(log_noise) * jnp.sqrt(x)
        return jnp.sum(stats.t.logpdf(y, jnp.exp(log_freedom), scale * x**exponent, noise))

    r = np.random.default_rng(11)
    x = r.uniform(0.5, 20, 200_000)
    y = 2 * x**0.7 + r.standard_t(4, x.size)
    return jax.value_and_grad(log_like), _arrays(np.float64, [1.8, 0.8, 0.1, 1.5], x, y)


def haversine_f32() -> Workload:
    """For each of 1000 places, the great-circle distance to the nearest of 1000 others."""

    def nearest(a: Array, b: Array) -> Array:
        (lat, lon), (other_lat, other_lon) = a[:, :, None], b[:, None, :]
        across = jnp.cos(lat) * jnp.cos(other_lat) * jnp.sin((other_lon - lon) / 2) ** 2
        chord = jnp.sqrt(jnp.sin((other_lat - lat) / 2) ** 2 + across)
        return jnp.min(12742 * jnp.arcsin(chord), axis=1)

    return nearest, _arrays(np.float32, *np.random.default_rng(12).uniform(-1, 1, (2, 2, 1000)))


def demodulation_c64() -> Workload:
    """Mixes 500k complex samples down with a chirp, and takes their decibels and phase."""

    def demodulate(real: Array, imag: Array, t: Array) -> Any:
        mixed = lax.complex(real, imag) * jnp.exp(-2j * jnp.pi * (50 + 20 * t) * t)
        return 20 * jnp.log10(jnp.abs(mixed)), jnp.angle(mixed)

    samples = np.random.default_rng(13).normal(size=(2, 500_000))
    return demodulate, _arrays(np.float32, *samples, np.linspace(0, 1, 500_000))


def transformer_block_f32() -> Workload:
    """Attention with rotary positions and an MLP: 8 sequences of 128 tokens, 128 wide."""

    def norm(x: Array) -> Array:
        return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)

    def rotate(x: Array) -> Array:
        angle = jnp.arange(128.0, dtype=x.dtype)[:, None, None] * 1e4 ** (
            jnp.arange(16, dtype=x.dtype) / -16
        )
        (a, b), cos, sin = jnp.split(x, 2, -1), jnp.cos(angle), jnp.sin(angle)
        return jnp.concatenate([a * cos - b * sin, a * sin + b * cos], -1)

    def block(x: Array, qkv: Array, out: Array, up: Array, down: Array) -> Array:
        q, k, v = jnp.unstack((norm(x) @ qkv).reshape(8, 128, 3, 4, 32), axis=2)
        scores = jnp.einsum("bqhd,bkhd->bhqk", rotate(q), rotate(k)) / 32**0.5
        weights = jax.nn.softmax(jnp.where(jnp.tri(128, dtype=bool), scores, -jnp.inf))
        x = x + jnp.einsum("bhqk,bkhd->bqhd", weights, v).reshape(x.shape) @ out
        return x + jax.nn.gelu(norm(x) @ up, approximate=False) @ down

    r = np.random.default_rng(14)
    shapes = (128, 384), (128, 128), (128, 512), (512, 128)
    weights = (r.normal(0, shape[0] ** -0.5, shape) for shape in shapes)
    return block, _arrays(np.float32, r.normal(size=(8, 128, 128)), *weights)


def cheap_chain_f32() -> Workload:
    """Twenty additions, subtractions and multiplications on 2^20 elements, which XLA does best."""

    def chain(x: Array, y: Array) -> Array:
        total = x
        for step in range(1, 6):
            total = (total * y + step) * 0.25 - x
        return total

    return chain, _arrays(np.float32, *np.random.default_rng(15).uniform(-1, 1, (2, 2**20)))
