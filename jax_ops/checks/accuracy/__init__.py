"""The checker behind `python -m jax_ops accuracy`. It needs the `accuracy` extra.

What is right: `definitions` and `complex_definitions`, evaluated in `arithmetic` by `oracle`.
How far off a result is: `formats` and `ulp`. Where to look: `sampling` and `searches`.
`check` puts these together for one op and dtype, and `sweep` for all 2^32 float32 inputs.
The ops that are not elementwise have their oracles in `sums` and `product_model`, and `arrays`
measures them.
"""
