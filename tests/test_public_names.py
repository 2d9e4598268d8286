"""Every public name shows its signature and docstring, at run time and to editors."""

import ast
import inspect
import pydoc
import re
import runpy
from pathlib import Path

import jax_ops as jo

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


def test_help_lists_each():
    text = pydoc.render_doc(jo, renderer=pydoc.plaintext)
    for name, member in PUBLIC.items():
        assert re.search(rf"^    (class )?{name}(\(| = )", text, re.MULTILINE), name
        assert inspect.getdoc(member).splitlines()[0] in text, name


def statements(source):
    found = set()
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            node.body[0].value.value = " ".join(ast.get_docstring(node).split())
        found.add(ast.unparse(node))
    return found


def test_the_stub_is_current():
    """If not, run `python docs/stub.py`."""
    assert statements(GENERATOR["STUB"].read_text()) == statements(GENERATOR["stub"]())
