"""Who may import whom: among the tests, and where `lint-imports` cannot tell."""

import ast
import re
from collections import Counter

import pytest

from support.helpers import TESTS

MODULES = sorted(TESTS.rglob("*.py"))


def imported_tests(source):
    """Reads the text, and not the syntax tree, to see into the scripts that tests start too."""
    statements = re.findall(r"""(?:^|[;"'])\s*((?:from \S+ )?import [^;\n]+)""", source, re.M)
    return [statement for statement in statements if re.search(r"\btest_\w", statement)]


def test_no_module_imports_a_test_module():
    found = {path.name: imported_tests(path.read_text(encoding="utf-8")) for path in MODULES}
    assert {name: statements for name, statements in found.items() if statements} == {}


@pytest.mark.parametrize(
    "form", ["from {} import f", "    from ops import {}", "import os, {}", 's = "import {} as t"']
)
def test_each_form_of_import_is_seen(form):
    assert imported_tests(form.format("test_views"))


def test_no_two_modules_share_a_name():
    """pytest puts each folder of tests on the path, where one module would hide the other."""
    names = Counter(path.name for path in MODULES)
    assert [name for name, count in names.items() if count > 1] == []


def names_from_the_root(path):
    """Those that a module takes from the root of jax_ops."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        match node:
            case ast.ImportFrom(module="jax_ops"):
                yield from (alias.name for alias in node.names)
            case ast.Attribute(value=ast.Name(id="jax_ops")):
                yield node.attr
            case ast.Import(names=[ast.alias(name="jax_ops", asname=str())]):
                yield "*"  # Under another name, it may take any.


def test_only_the_checks_and_commands_use_the_public_names():
    """The root gathers those from every layer below these two, so using one may go upwards."""
    package = TESTS.parent / "jax_ops"
    users = {
        path.relative_to(package).parts[0]
        for path in package.rglob("*.py")
        if set(names_from_the_root(path)) - {"__path__", "_native", "reference", "stats"}
    }
    assert users == {"checks", "cli"}
