"""Written by tools/calibrate.py: XLA's time less ours, in nanoseconds of a CPU.

jax 0.12.2 on Intel(R) Xeon(R) Processor (family 6, model 167), 2 cores, avx512
"""

# For each element of a primitive, in float32 and in float64.
PER_ELEMENT = {
    "acos": (-0.32, 37.27),
    "acosh": (0.85, 1.66),
    "argmax": (5.53, 4.66),
    "asin": (-0.58, 42.11),
    "asinh": (0.68, 5.76),
    "atan": (-0.59, -0.11),
    "atan2": (43.23, 43.79),
    "atanh": (1.43, 5.10),
    "bessel_i0e": (1.51, 6.99),
    "bessel_i1e": (3.88, 9.41),
    "cbrt": (29.00, 33.08),
    "concatenate": (0.26, 0.90),
    "cos": (0.60, 4.41),
    "cosh": (0.21, 10.62),
    "digamma": (7.24, 72.24),
    "erf": (-0.52, 8.15),
    "erf_inv": (0.92, 9.69),
    "erfc": (1.15, 1.45),
    "exp": (0.97, 1.13),
    "exp2": (0.31, 0.58),
    "expm1": (1.17, 0.63),
    "gather": (0.75, 1.82),
    "igamma": (381.34, 1714.83),
    "igamma_grad_a": (409.42, 2113.06),
    "igammac": (280.59, 1621.84),
    "lgamma": (13.72, 1.38),
    "log": (-0.56, -0.68),
    "log1p": (-0.03, 0.95),
    "log2": (6.81, 9.86),
    "logistic": (-0.33, 1.24),
    "polygamma": (85.66, 186.70),
    "pow": (8.00, 20.44),
    "random_bits": (14.05, 15.30),
    "reduce_max": (1.02, 1.22),
    "reduce_sum": (0.34, 0.53),
    "regularized_incomplete_beta": (119.51, 572.57),
    "rem": (61.53, 64.45),
    "rsqrt": (-0.24, 0.26),
    "scatter-add": (-0.20, 4.27),
    "sin": (0.50, 3.93),
    "sinh": (0.46, 12.46),
    "tan": (20.41, 19.25),
    "tanh": (0.16, -0.60),
    "transpose": (-0.11, -0.94),
    "zeta": (83.19, 199.47),
}

# For each of these inside a loop.
STEP_OF_TINY_LOOP = -0.5
STEP_OF_LOOP = 21.7
FUNCTION_OF_SCALARS = -8.0
SMALL_FACTORIZATION = 1046.1

# What one of our calls takes, and a byte that is stored between XLA's work and ours.
CALL = 596.1
STORED_BYTE = 0.578
