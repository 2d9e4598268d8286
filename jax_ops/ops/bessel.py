"""The modified Bessel functions."""

__all__: list[str] = []
