"""The modified Bessel functions of any real order."""

__all__: list[str] = []
