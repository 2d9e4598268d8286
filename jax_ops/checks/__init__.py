"""What the commands and the tests share: each op's oracle and cases, digests and benchmarks.

`catalog.ENTRIES` has an entry, by name, for each op (from `entries/`) and for each primitive that
strict mode defines (from `strict/`). `digest`, `accuracy/` and `bench/` work from those entries.
"""
