"""The row functions."""

__all__: list[str] = []
