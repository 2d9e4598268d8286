"""Written by tools/calibrate.py: XLA's time less ours, in nanoseconds of a CPU.

jax 0.12.2 on AMD EPYC (family 25, model 17), 2 cores, avx512
"""

# For each element of a primitive, in float32 and in float64.
PER_ELEMENT = {
    "acos": (0.44, 20.47),
    "acosh": (1.59, 5.33),
    "argmax": (5.44, 5.19),
    "asin": (0.79, 19.76),
    "asinh": (1.74, 3.04),
    "atan": (-0.37, 0.12),
    "atan2": (26.64, 23.03),
    "atanh": (1.25, 1.90),
    "bessel_i0e": (-0.41, 5.82),
    "bessel_i1e": (1.44, 6.59),
    "cbrt": (18.19, 20.43),
    "concatenate": (0.62, 0.94),
    "cos": (0.52, 2.57),
    "cosh": (0.28, 6.77),
    "digamma": (5.21, 39.46),
    "erf": (-0.10, 4.24),
    "erf_inv": (2.39, 6.45),
    "erfc": (0.71, 0.12),
    "exp": (0.37, 0.49),
    "exp2": (0.20, 0.25),
    "expm1": (0.49, 0.76),
    "gather": (0.43, 0.54),
    "igamma": (152.62, 1762.38),
    "igamma_grad_a": (135.13, 907.71),
    "igammac": (137.46, 712.44),
    "lgamma": (8.57, 1.85),
    "log": (0.31, -0.05),
    "log1p": (1.09, 0.56),
    "log2": (4.07, 5.03),
    "logistic": (0.68, 1.14),
    "polygamma": (60.00, 145.04),
    "pow": (7.15, 16.71),
    "random_bits": (9.00, 17.14),
    "reduce_max": (1.02, 0.70),
    "reduce_sum": (0.71, 0.49),
    "regularized_incomplete_beta": (50.00, 188.83),
    "rem": (32.37, 31.58),
    "rsqrt": (0.16, -0.01),
    "scatter-add": (-0.68, 1.94),
    "sin": (0.63, 2.03),
    "sinh": (0.12, 5.30),
    "tan": (13.15, 13.62),
    "tanh": (0.02, 0.22),
    "transpose": (0.29, -0.81),
    "zeta": (66.49, 155.17),
}

# For each of these inside a loop.
STEP_OF_TINY_LOOP = -0.4
STEP_OF_LOOP = 25.2
PRODUCT_OF_TINY_LOOP = 4.2
FUNCTION_OF_SCALARS = -15.9
SMALL_FACTORIZATION = 1224.6

# What one of our calls takes, and a byte that is stored between XLA's work and ours.
CALL = 305.2
STORED_BYTE = 0.217
