"""The special family."""

__all__: list[str] = []
