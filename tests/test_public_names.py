"""Every public name shows its signature and docstring, at run time and to editors."""

import ast
import inspect
import pydoc
import re
import runpy
from pathlib import Path

import pytest

import jax_ops as jo
from jax_ops import fusion
from jax_ops.core.registry import RECORDS
from jax_ops.ops import ALL_OPS, docstrings
from support.helpers import run_python

GENERATOR = runpy.run_path(str(Path(__file__).parent.parent / "docs" / "stub.py"))
PUBLIC = GENERATOR["public_names"]()


def test_each_has_a_docstring_and_a_full_short_signature():
    for name, member in PUBLIC.items():
        signature = inspect.signature(member)
        assert inspect.getdoc(member), name
        assert signature.return_annotation is not signature.empty, name
        for parameter in signature.parameters.values():
            assert parameter.annotation is not parameter.empty, name
            assert parameter.kind is not parameter.VAR_POSITIONAL, name
        assert "numpy.number" not in str(signature), f"{name} spells out ArrayLike"


OP_FUNCTIONS = {name: f for name, f in PUBLIC.items() if f.__name__ in RECORDS}
OP_FUNCTIONS |= {name: getattr(jo.stats, name).logpmf for name in jo.stats.__all__}


def section(function, title):
    (text,) = re.findall(rf"^{title}:\n(.*?)(?:\n\n|\Z)", inspect.getdoc(function), re.M | re.S)
    return text


def test_each_op_documents_its_arguments_dtypes_and_bound():
    for name, function in OP_FUNCTIONS.items():
        named = ", ".join(re.findall(r"^  (\w[\w, ]*):", section(function, "Args"), re.M))
        assert named.split(", ") == list(inspect.signature(function).parameters), name
        assert section(function, "Dtypes"), name
        assert section(function, "Accuracy"), name


def test_one_dtype_speaks_for_its_kind():
    for op in ALL_OPS.values():
        documented = {
            dtype
            for kind, members in docstrings.DTYPE_KINDS.items()
            if docstrings.treatment(op, kind).startswith(("Computes in", "Takes"))
            for dtype in members
        }
        assert documented == set(op.dtypes), op


@pytest.mark.parametrize(
    ("function", "title", "words"),
    [
        (jo.exp, "Dtypes", "Promotes bools and integers to a float."),
        (jo.exp, "Accuracy", "it is correctly rounded, and in float64 under 1 ULP off."),
        (jo.gammaln, "Accuracy", "within 1 ULP, and in float64 within 4 ULP. A result under 1 in"),
        (jo.pow, "Accuracy", "in norm, and in complex128 4. Those two bounds grow"),
        (jo.less, "Dtypes", "Refuses complex numbers. The result is bool."),
        (jo.max, "Dtypes", "Refuses complex numbers."),
    ],
)
def test_the_sections_follow_the_record(function, title, words):
    assert words in " ".join(section(function, title).split())


def test_help_lists_each():
    text = pydoc.render_doc(jo, renderer=pydoc.plaintext)
    for name, member in PUBLIC.items():
        assert re.search(rf"^    (class )?{name}(\(| = )", text, re.MULTILINE), name
        assert inspect.getdoc(member).splitlines()[0] in text, name


def test_fusion_is_imported_on_first_use_even_while_tracing():
    assert set(fusion.__all__) <= PUBLIC.keys()
    script = """
import sys, jax, jax_ops
assert jax_ops.exp(0.0) == 1 and not hasattr(jax_ops, "fuses")
assert "jax_ops.fusion" not in sys.modules
with jax.checking_leaks():
    assert jax.jit(lambda x: jax_ops.fuse(jax.numpy.exp, strict=True)(x))(0.0) == 1
"""
    done = run_python("-c", script)
    assert done.returncode == 0, done.stderr


def statements(source):
    found = set()
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            node.body[0].value.value = " ".join(ast.get_docstring(node).split())
        found.add(ast.unparse(node))
    return found


def test_the_stub_is_current():
    """If not, run `python tools/regenerate.py stub`."""
    assert statements(GENERATOR["STUB"].read_text()) == statements(GENERATOR["stub"]())
