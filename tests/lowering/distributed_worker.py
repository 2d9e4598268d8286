"""One of four processes, with a device each: `distributed_worker.py HOST:PORT RANK`."""

import sys

import jax
import numpy as np

import jax_ops as jo
from jax_ops.checks import samples
from support.helpers import FULL, assert_same_bits
from support.meshes import KINDS, collectives, make_mesh, telling


def predict(w, x):
    # On a mixed mesh, JAX itself would gather a result that has only the sharded axis.
    return jo.sum(jo.cumsum(jo.tanh(jo.matmul(x, w)), 1), 1, keepdims=True)


@jax.jit
def step(w, x, hard):
    """It takes a relay, and totals with rounds for those in doubt."""
    loss, gradient = jax.value_and_grad(lambda w: jo.mean(jo.square(predict(w, x))))(w)
    results = [loss, jo.subtract(w, gradient), jo.sum(hard, 0)]
    if FULL:
        ids = np.arange(len(hard)) % 3
        results += [jo.cumsum(jo.view(x)[::-1], 0), jo.max(hard, 0), jo.segment_sum(hard, ids, 3)]
    return results


def main(address, rank):
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 1)
    jax.distributed.initialize(address, 4, int(rank), coordinator_bind_address=address)
    w, x = telling((6, 5)), telling((400, 6), 1)
    hard = samples.hard_terms(np.dtype(np.float32), 200, 40).T
    wanted = list(map(np.asarray, step(w, x, hard)))
    for kind in KINDS if FULL else ["explicit"]:
        by_rows = jax.NamedSharding(make_mesh(kind), jax.P(("x", "y")))
        sharded = [jax.make_array_from_callback(y.shape, by_rows, y.__getitem__) for y in (x, hard)]
        assert not sharded[0].is_fully_addressable
        assert collectives(jax.jit(predict).lower(w, sharded[0]).compile()) == []
        for got, want in zip(step(w, *sharded), wanted, strict=True):
            for shard in got.addressable_shards:
                assert_same_bits(shard.data, want[shard.index])
    print("same bits across 4 processes")


if __name__ == "__main__":
    main(*sys.argv[1:])
