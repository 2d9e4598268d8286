"""The normal distribution's functions."""

__all__: list[str] = []
