"""Every entry of the checks, by name."""

import importlib
import pkgutil

from jax_ops.checks import strict
from jax_ops.checks.entries import elementwise, products, reductions, rows
from jax_ops.checks.entry import Entry

ELEMENTWISE_ENTRIES = elementwise.ENTRIES
ARRAY_ENTRIES = [*reductions.ENTRIES, *rows.ENTRIES, *products.ENTRIES, *products.EXACT_ENTRIES]
STRICT_ENTRIES: list[strict.StrictEntry] = [
    entry
    for family in pkgutil.iter_modules(strict.__path__)
    for entry in importlib.import_module(f"{strict.__name__}.{family.name}").ENTRIES
]

ENTRIES: dict[str, Entry] = {}
for _entry in (*ELEMENTWISE_ENTRIES, *ARRAY_ENTRIES, *STRICT_ENTRIES):
    assert _entry.name not in ENTRIES, f"two entries are named {_entry.name}"
    ENTRIES[_entry.name] = _entry
