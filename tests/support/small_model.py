"""A function that makes each kind of call."""

import numpy as np

import jax_ops as jo
from support.meshes import telling

W, IDS = telling((3, 5), 1), np.array([1, 0, 7, 1, 0], np.int32)


def model(x):
    hidden = jo.tanh(jo.gemm(jo.view(x)[:, ::-2], W, W[0], alpha=0.25))
    return jo.max(jo.segment_sum(jo.cumsum(jo.view(hidden).T, 0), IDS, 2), 0)
