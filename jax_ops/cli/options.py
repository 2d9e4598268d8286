"""Options that several commands share."""

import argparse
import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from jax_ops.core.dtypes import DType


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


Named = TypeVar("Named", bound=_HasName)


class UsageError(Exception):
    """The command cannot do what it was asked."""


def add_filters(parser: argparse.ArgumentParser) -> None:
    for option, subject in (("--op", "ops"), ("--dtype", "dtypes")):
        parser.add_argument(
            option, nargs="+", action="extend", metavar="NAME", help=f"only these {subject}"
        )


def choose(
    args: argparse.Namespace, ops: Iterable[Named], dtypes: Iterable[DType]
) -> tuple[list[Named], list[DType]]:
    """The ops and the dtypes that `--op` and `--dtype` name; all, where an option is not given."""
    return _named("op", args.op, ops), _named("dtype", args.dtype, dtypes)


def _named(kind: str, names: Sequence[str] | None, choices: Iterable[Named]) -> list[Named]:
    known = {choice.name: choice for choice in choices}
    for name in names or []:
        if name not in known:
            close = difflib.get_close_matches(name, known)
            hint = f"did you mean {' or '.join(close)}?" if close else f"try {', '.join(known)}"
            raise UsageError(f"this command covers no {kind} named {name!r}; {hint}")
    return [known[name] for name in dict.fromkeys(names or known)]


def prepare_paths(files: Iterable[Path | None], directories: Iterable[Path | None] = ()) -> None:
    """Finds out about a bad path now, not after minutes of work."""
    wanted = [directory for directory in directories if directory]
    for file in filter(None, files):
        if file.is_dir():
            raise UsageError(f"{file} is a directory, not a file")
        wanted.append(file.parent)
    for directory in wanted:
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot make the directory {directory}: {error.strerror}") from None
