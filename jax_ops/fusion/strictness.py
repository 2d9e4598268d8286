"""The modes of `fuse`."""

import enum


class Strictness(enum.IntEnum):
    """Only `OFF` is false. Where fused calls nest, the inner one runs in the greater mode."""

    OFF = 0
    ORDERED_PRODUCTS = 1
    EXACT_PRODUCTS = 2


def strictness_of(name: str, strict: bool, exact_products: bool) -> Strictness:
    """From the keywords of the public function with this name."""
    if exact_products and not strict:
        raise ValueError(
            f"jax_ops.{name}: exact_products=True needs strict=True, since the default mode leaves "
            "products to XLA"
        )
    if exact_products:
        return Strictness.EXACT_PRODUCTS
    return Strictness.ORDERED_PRODUCTS if strict else Strictness.OFF
