"""`python -m jax_ops demo` and `digest`, and bad options. No test depends on a time."""

import pytest

from jax_ops.__main__ import main
from jax_ops.checks import digest
from support.helpers import TESTS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bench", "--op", "tann"], "no op named 'tann'; did you mean tan"),
        (["bench", "--size", "0"], "--size must be positive"),
        (["bench", "--op", "left_shift"], "none of these ops"),
        (["bench", "--op", "add", "--inputs", "nan"], "none of these ops"),
        (["bench", "--peers", "--view", "sliced"], "does not go with --view"),
        (["bench", "--plot", "sizes.png"], "--sweep or several sizes"),
        (["bench", "--sweep", "--plot", "sizes.txt"], "ends in .png"),
        (["digest", "--dtype", "int4"], "no dtype named 'int4'"),
        (["digest", "--op", "exp", "--dtype", "bool"], "none of these ops"),
        (["digest", "--json", "."], "is a directory"),
    ],
)
def test_bad_options(arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_digest_fails_on_a_difference(monkeypatch, capsys):
    shipped = digest.shipped()
    shipped["exp"]["float64"] = "0" * 16
    monkeypatch.setattr(digest, "shipped", lambda: shipped)
    assert main(["digest", "--op", "exp", "--dtype", "float32", "float64"]) == 1
    assert "1 of 2 digests match" in capsys.readouterr().out


def test_digest_records_only_what_is_new(tmp_path, monkeypatch):
    right = digest.shipped()["exp"]["float32"]
    monkeypatch.setattr(digest, "SHIPPED", tmp_path / "digests.json")
    digest.SHIPPED.write_text('{"exp": {"float64": "0"}, "sin": {"float32": "1"}}')
    assert main(["digest", "--op", "exp", "--dtype", "float32", "float64", "--record"]) == 1
    assert digest.shipped() == {"exp": {"float32": right, "float64": "0"}, "sin": {"float32": "1"}}


def test_demo_shows_our_functions_correctly_rounded_and_the_readmes_hash(capsys):
    assert main(["demo"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    errors = {row[0]: row[1] for row in rows if len(row) == 4 and row[-1].endswith("x")}
    assert [errors[name] for name in ("tan", "tanh", "exp")] == ["0.50"] * 3
    assert f"`{rows[-1][0]}`" in (TESTS.parent / "README.md").read_text(encoding="utf-8")
