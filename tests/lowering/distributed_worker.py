"""One of two processes, with two devices each: `distributed_worker.py HOST:PORT RANK`."""

import sys

import jax
import numpy as np

import jax_ops as jo
from support.helpers import assert_same_bits
from support.meshes import KINDS, collectives, make_mesh, telling


def predict(w, x):
    return jo.sum(jo.cumsum(jo.tanh(jo.matmul(x, w)), 2), 2)


@jax.jit
def step(w, x):
    loss, gradient = jax.value_and_grad(lambda w: jo.mean(jo.square(predict(w, x))))(w)
    return loss, jo.subtract(w, gradient), predict(w, x), jo.cumsum(jo.view(x)[::-1], 0)


def main(address, rank):
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    jax.distributed.initialize(address, 2, int(rank), coordinator_bind_address=address)
    w, x = telling((6, 5)), telling((4, 4, 6), 1)
    wanted = list(map(np.asarray, step(w, x)))
    for kind in KINDS:
        by_rows = jax.NamedSharding(make_mesh(kind), jax.P("x", "y"))
        sharded = jax.make_array_from_callback(x.shape, by_rows, x.__getitem__)
        assert not sharded.is_fully_addressable
        assert collectives(jax.jit(predict).lower(w, sharded).compile()) == []
        for got, want in zip(step(w, sharded), wanted, strict=True):
            for shard in got.addressable_shards:
                assert_same_bits(shard.data, want[shard.index])
    print(f"same bits on {len(KINDS)} meshes")


if __name__ == "__main__":
    main(*sys.argv[1:])
