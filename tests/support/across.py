"""Work over the sharded rows of a matrix, and a check of what it compiles to on any platform."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import P, lax

import jax_ops as jo
from support.meshes import traffic

strict = functools.partial(jo.fuse, strict=True)

WIDTH = 24


def _ids(x):
    return jo.astype(jo.view(x)[:, 0], np.int32)


def _weight_gradient(layer, *shape):
    def gradient(x):
        weight = jnp.sin(lax.iota(np.float32, np.prod(shape))).reshape(shape)
        return jax.grad(lambda w: jnp.sum(layer(x, w) ** 2))(weight)

    return strict(gradient)


def _convolve(x, kernel, groups=1):
    def layer(x, kernel):
        images, numbers = x.reshape(-1, 4, 3, 2), ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(images, kernel, (1, 1), "SAME", None, None, numbers, groups)

    if any(jax.typeof(x).sharding.spec):  # jax 0.10.2 cannot transpose it along explicit axes.
        layer = jax.sharding.auto_axes(layer, out_sharding=P(jax.typeof(x).sharding.spec[0]))
    return layer(x, kernel)


@strict
def _convolve_features(x):
    """The rows are the input features, of an image and of a kernel."""
    out_sharding = P() if any(jax.typeof(x).sharding.spec) else None
    image, kernel = x[None], x[None, :, :3]
    return lax.conv_general_dilated(image, kernel, (2,), "SAME", out_sharding=out_sharding)


def _scanned_layers(x, weights):
    return lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, weights)[0]


def _embed(x, table):
    sharding = jax.typeof(x).sharding
    return table.at[_ids(x)].get(out_sharding=sharding if any(sharding.spec) else None) * x


OVER_ROWS = {
    "sum": lambda x: jo.sum(x, 0),
    "mean of all": jo.mean,
    "max": lambda x: jo.max(x, 0),
    "cumsum": lambda x: jo.cumsum(x, 0),
    "segment_sum": lambda x: jo.segment_sum(x, _ids(x), 3),
    "gemm": lambda x: jo.gemm(jo.view(x).T, x, np.ones(WIDTH, np.float32), alpha=0.5),
    "exact gemm": lambda x: jo.gemm(jo.view(x).T, x, np.ones(WIDTH, np.float32), exact=True),
    "fused sum": strict(lambda x: jnp.sum(jnp.tan(x) * x, 0)),
    "dense layer": _weight_gradient(lambda x, w: x.reshape(-1, 4, 6) @ w, 6, 5),
    "convolution": _weight_gradient(_convolve, 2, 2, 2, 3),
    "depthwise": _weight_gradient(functools.partial(_convolve, groups=2), 2, 2, 1, 2),
    "input features": _convolve_features,
    "scanned layers": _weight_gradient(_scanned_layers, 2, WIDTH, WIDTH),
    "embedding": _weight_gradient(_embed, 5, WIDTH),
}


def assert_follows_the_shard(function, mesh, compile_=lambda f, x: jax.jit(f).lower(x).compile()):
    """Three times the rows take hardly more traffic. Gives the program for the fewer."""
    by_rows = jax.NamedSharding(mesh, P(mesh.axis_names))
    with jax.set_mesh(mesh):
        few, many = (
            compile_(function, jax.ShapeDtypeStruct((rows, WIDTH), np.float32, sharding=by_rows))
            for rows in (1200, 3600)
        )
    assert traffic(few), "it has no collective"
    # The top level of a cumulative sum gathers up to 16 sums from each shard.
    growth = sum(size for _, size in traffic(many)) - sum(size for _, size in traffic(few))
    assert growth <= 16 * mesh.size * WIDTH * 4, (traffic(few), traffic(many))
    return few
