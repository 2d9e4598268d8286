"""`python -m jax_ops bench`, at tiny sizes. No test depends on a time."""

import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jax_ops.__main__ import main
from jax_ops.checks.bench import data_parallel, networks, peers
from jax_ops.checks.bench.cases import Case
from jax_ops.checks.bench.contest import agree
from jax_ops.checks.catalog import ARRAY_ENTRIES, ELEMENTWISE_ENTRIES, ENTRIES
from jax_ops.cli import bench
from jax_ops.core import dtypes
from support.helpers import FULL


def results_of(tmp_path, *options):
    path = tmp_path / "bench.json"
    assert main(["bench", "--dtype", "float32", "--json", str(path), *options]) == 0
    return json.loads(path.read_text())["results"]


@pytest.mark.parametrize("mode", [[], ["--grad"], ["--view", "transposed"]])
def test_filters_and_json(mode, tmp_path, capsys):
    results = results_of(tmp_path, "--op", "tan", "add", "--size", "1024", *mode)
    assert [(r["op"], r["dtype"], r["size"], r["group"]) for r in results] == [
        ("tan", "float32", 1024, "functions"),
        ("add", "float32", 1024, "cheap ops"),
    ]
    assert f"Functions, 1 cases of 1,024 elements: {results[0]['speedup']:.2f}x" in (
        capsys.readouterr().out
    )


def test_a_primitive_is_timed_in_strict_mode_and_has_no_peers(tmp_path):
    (result,) = results_of(tmp_path, "--op", "argmax", "--peers")
    assert (result["op"], result["group"], result["peer_ns"]) == ("argmax", "strict primitives", {})


def test_peers_are_timed_unless_they_disagree(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(peers._NUMPY, "sin", np.cos)
    tan, sin = results_of(tmp_path, "--op", "tan", "sin", "--size", "256", "--peers")
    assert set(tan["peer_ns"]) == set(peers.versions())
    assert tan["speedup_over_fastest"] == min(tan["speedup"], *tan["peer_speedups"].values())
    assert ("NumPy" in sin["peer_ns"], sin["disagreeing_peers"]) == (False, ["NumPy"])
    worst = min(tan["speedup_over_fastest"], sin["speedup_over_fastest"])
    printed = capsys.readouterr().out
    assert "disagrees" in printed
    assert f"{', '.join(peers.versions())} in geometric mean; worst {worst:.2f}x" in printed


# Its polygamma takes no array of orders.
NOT_IN_PYTORCH = {"betainc", "betaln", "ive", "kve", "polygamma"}
NOT_IN_PYTORCH |= {"binom_logpmf", "nbinom_logpmf", "poisson_logpmf"}


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("op", [*ELEMENTWISE_ENTRIES, *(ARRAY_ENTRIES if FULL else [])], ids=str)
def test_every_peer_computes_each_op(op):
    dtype = dtypes.FLOAT64 if dtypes.FLOAT64 in op.dtypes else dtypes.INT32
    dtype = dtype if dtype in op.dtypes else dtypes.BOOL
    for contest in Case(op, dtype, 256, with_peers=True).contests():
        agreeing = {name for name, call in contest.peers.items() if agree(call(), [contest.ours()])}
        lacking = {"PyTorch"} if op.name in NOT_IN_PYTORCH else set()
        assert agreeing == set(peers.versions()) - lacking


def test_grad_gives_the_value_and_every_partial():
    (contest,) = Case(ENTRIES["multiply"], dtypes.FLOAT32, 8, grad=True, with_peers=True).contests()
    x, y = contest.operands
    assert set(contest.peers) == set(peers.versions()) - {"NumPy"}
    for outputs in (contest.ours(), contest.xla()):
        assert agree(jax.device_get(outputs), [x * y, y, x])
    assert all(agree(call(), [x * y, y, x]) for call in contest.peers.values())


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("dtype", [np.dtype(jnp.bfloat16), dtypes.FLOAT64], ids=str)
def test_hard_inputs_are_all_hard(dtype):
    def operands(kind):
        (contest,) = Case(ENTRIES["atan2"], dtype, 512, kind).contests()
        return np.abs(np.array(contest.operands).astype(np.float64))

    info = jnp.finfo(dtype)
    assert (np.isfinite(operands("huge")) & (operands("huge") > 1e19)).all()
    assert ((operands("subnormal") > 0) & (operands("subnormal") < float(info.tiny))).all()
    assert np.isnan(operands("nan")).all()
    assert np.isinf(operands("infinite")).all()


def test_hard_inputs_are_reported_as_a_slowdown(tmp_path, capsys):
    (result,) = results_of(tmp_path, "--op", "sin", "add", "--size", "256", "--inputs", "huge")
    assert (result["op"], result["inputs"]) == ("sin", "huge")
    assert f"{result['slowdown']:.2f}x our time on typical inputs" in capsys.readouterr().out


def test_sweep_and_plot(tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "SWEPT_SIZES", bench.SWEPT_SIZES[:2])
    plot = tmp_path / "sizes.png"
    results = results_of(tmp_path, "--op", "exp", "sum", "--sweep", "--plot", str(plot))
    assert [(r["op"], r["size"]) for r in results] == [("exp", 256), ("exp", 1024)]
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_data_parallel_step(tmp_path, monkeypatch):
    small = functools.partial(networks.gpt_train_step, 32, layers=1, length=8, vocab=64)
    monkeypatch.setitem(data_parallel.PROGRAMS, "gpt_train_step", small)
    path = tmp_path / "results.json"
    assert main(["bench", "--fuse", "gpt_train_step", "--devices", "4", "--json", str(path)]) == 0
    (result,) = json.loads(path.read_text())["programs"]
    assert result["time"] > 0
    assert 0.5 < result["memory"] < 3
