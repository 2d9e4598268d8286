"""The power family."""

__all__: list[str] = []
