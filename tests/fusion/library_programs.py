"""Programs on other people's libraries, as their users write them. None knows of jax_ops.

`python library_programs.py NAME FILE` runs one, and saves the leaves of its result.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np


def stiff_solve():
    """Robertson's reactions, by an implicit method whose Newton steps factor a Jacobian."""
    import diffrax

    def rates(t, y, _):
        slow, fast, back = 0.04 * y[0], 3e7 * y[1] ** 2, 1e4 * y[1] * y[2]
        return jnp.stack([back - slow, slow - back - fast, fast])

    return diffrax.diffeqsolve(
        diffrax.ODETerm(rates),
        diffrax.Kvaerno5(),
        t0=0.0,
        t1=100.0,
        dt0=2e-4,
        y0=jnp.array([1.0, 0.0, 0.0]),
        saveat=diffrax.SaveAt(ts=jnp.logspace(-3, 1.5, 6)),
        stepsize_controller=diffrax.PIDController(rtol=1e-8, atol=1e-8),
    ).ys


def ensemble_gradient():
    """Each pendulum takes its own number of steps."""
    import diffrax

    def final_energy(damping, angle):
        term = diffrax.ODETerm(lambda t, y, _: jnp.stack([y[1], -jnp.sin(y[0]) - damping * y[1]]))
        controller = diffrax.PIDController(rtol=1e-8, atol=1e-8)
        start = jnp.stack([angle, 0.0])
        end = diffrax.diffeqsolve(
            term, diffrax.Tsit5(), 0, 3, None, start, stepsize_controller=controller
        ).ys[0]
        return end[1] ** 2 / 2 - jnp.cos(end[0])

    def mean_energy(damping, angles):
        return jax.vmap(final_energy, (None, 0))(damping, angles).mean()

    return jax.value_and_grad(mean_energy)(0.3, jnp.linspace(0.1, 3, 8))


def dense_mass_nuts():
    import numpyro
    import numpyro.distributions as dist

    def model(x, y):
        slope = numpyro.sample("slope", dist.Normal(0, 10))
        offset = numpyro.sample("offset", dist.Normal(0, 10))
        noise = numpyro.sample("noise", dist.Gamma(2, 2))
        numpyro.sample("y", dist.Normal(slope * x + offset, noise), obs=y)

    x = jnp.linspace(1, 3, 30)
    y = 2 * x - 1 + 0.3 * jax.random.normal(jax.random.key(0), x.shape)
    kernel = numpyro.infer.NUTS(model, dense_mass=True)
    # The shortest warm-up that adapts the mass matrix has 20 steps.
    mcmc = numpyro.infer.MCMC(kernel, num_warmup=30, num_samples=10, progress_bar=True)
    mcmc.run(jax.random.key(1), x, y)
    return mcmc.get_samples(), mcmc.last_state.adapt_state.inverse_mass_matrix


def least_squares_fit():
    """With the fit's sensitivity to the data, by the implicit function theorem."""
    import optimistix

    t = jnp.linspace(0, 4, 50)

    def residuals(p, y):
        return p[0] * jnp.exp(-p[1] * t) * jnp.cos(p[2] * t) - y

    def fit(y):
        solver = optimistix.LevenbergMarquardt(rtol=1e-10, atol=1e-10)
        return optimistix.least_squares(residuals, solver, jnp.array([1.0, 1.0, 2.5]), y).value

    y = residuals([2.0, 0.5, 3.0], 0.05 * jax.random.normal(jax.random.key(0), t.shape))
    return jax.jvp(fit, (y,), (jnp.ones_like(y),))


def flax_cnn():
    import optax
    from flax import nnx

    class Network(nnx.Module):
        def __init__(self, rngs):
            self.first = nnx.Conv(1, 4, (3, 3), use_bias=False, rngs=rngs)
            self.norm = nnx.BatchNorm(4, rngs=rngs)
            self.second = nnx.Conv(4, 4, (3, 3), strides=2, rngs=rngs)
            self.dropout = nnx.Dropout(0.1, rngs=rngs)
            self.output = nnx.Linear(4, 3, rngs=rngs)

        def __call__(self, x):
            x = nnx.max_pool(nnx.relu(self.norm(self.first(x))), (2, 2), (2, 2))
            x = nnx.avg_pool(nnx.gelu(self.second(x)), (2, 2))
            return self.output(self.dropout(x.reshape(len(x), -1)))

    @nnx.jit
    def step(model, optimizer, images, labels):
        def loss(model):
            return optax.softmax_cross_entropy_with_integer_labels(model(images), labels).mean()

        value, gradients = nnx.value_and_grad(loss)(model)
        optimizer.update(model, gradients)
        return value

    model = Network(nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.adam(1e-2), wrt=nnx.Param)
    images = jax.random.normal(jax.random.key(1), (6, 8, 8, 1), jnp.float32)
    losses = [step(model, optimizer, images, jnp.arange(6) % 3) for _ in range(3)]
    return losses, nnx.state(model, (nnx.Param, nnx.BatchStat))


def equinox_attention():
    import equinox as eqx
    import optax

    class Model(eqx.Module):
        embedding: eqx.nn.Embedding
        norm: eqx.nn.LayerNorm
        rotation: eqx.nn.RotaryPositionalEmbedding
        attention: eqx.nn.MultiheadAttention

        def __call__(self, tokens):
            def rotate(queries, keys, values):
                on_heads = jax.vmap(self.rotation, 1, 1)
                return on_heads(queries), on_heads(keys), values

            x = jax.vmap(self.embedding)(tokens)
            y, mask = jax.vmap(self.norm)(x), jnp.tri(len(x), dtype=bool)
            x += self.attention(y, y, y, mask, process_heads=rotate)
            return x @ self.embedding.weight.T

    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-2))

    @eqx.filter_jit(donate="all-except-first")
    def step(tokens, model, state):
        def loss(model):
            logits = jax.vmap(model)(tokens[:, :-1])
            return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean()

        value, gradients = eqx.filter_value_and_grad(loss)(model)
        updates, state = optimizer.update(gradients, state, eqx.filter(model, eqx.is_array))
        return eqx.apply_updates(model, updates), state, value

    keys = jax.random.split(jax.random.key(0), 3)
    model = Model(
        eqx.nn.Embedding(11, 16, key=keys[0]),
        eqx.nn.LayerNorm(16),
        eqx.nn.RotaryPositionalEmbedding(8),
        eqx.nn.MultiheadAttention(2, 16, key=keys[1]),
    )
    state = optimizer.init(eqx.filter(model, eqx.is_array))
    tokens = jax.random.randint(keys[2], (4, 9), 0, 11)
    if sys.version_info < (3, 12):
        # Equinox keeps its table of angles, which would escape if it were first made under `jit`.
        model.rotation(jnp.zeros((8, 8)))
    for _ in range(3):
        model, state, value = step(tokens, model, state)
    return value, eqx.filter(model, eqx.is_array)


IN_FLOAT64 = (stiff_solve, ensemble_gradient, dense_mass_nuts, least_squares_fit)
PROGRAMS = {program.__name__: program for program in (*IN_FLOAT64, flax_cnn, equinox_attention)}

if __name__ == "__main__":
    program = PROGRAMS[sys.argv[1]]
    jax.config.update("jax_enable_x64", program in IN_FLOAT64)
    np.savez(sys.argv[2], *jax.tree.leaves(program()))
