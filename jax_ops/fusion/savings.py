"""Written by tools/calibrate.py: XLA's time less ours, in nanoseconds of a CPU.

jax 0.12.2 on AMD EPYC (family 25, model 1), 2 cores, avx2
"""

# For each element of a primitive, in float32 and in float64.
PER_ELEMENT = {
    "acos": (-0.27, 19.92),
    "acosh": (1.43, 3.37),
    "argmax": (1.48, 1.46),
    "asin": (-0.51, 21.93),
    "asinh": (1.53, 5.65),
    "atan": (-0.85, -0.57),
    "atan2": (33.80, 33.71),
    "atanh": (1.19, 3.80),
    "cbrt": (24.84, 26.22),
    "concatenate": (0.70, 0.54),
    "cos": (0.97, 4.30),
    "cosh": (-1.00, 8.03),
    "digamma": (11.48, 76.60),
    "erf": (-1.21, 4.74),
    "erf_inv": (1.00, 6.63),
    "erfc": (-0.41, 0.17),
    "exp": (-0.36, 0.55),
    "exp2": (-0.56, -0.01),
    "expm1": (0.08, 1.20),
    "gather": (2.68, 1.51),
    "lgamma": (18.01, 8.03),
    "log": (-0.13, 0.29),
    "log1p": (-0.41, 0.91),
    "log2": (2.93, 7.42),
    "logistic": (0.18, 0.46),
    "pow": (5.31, 13.09),
    "random_bits": (5.76, 5.73),
    "reduce_max": (2.31, 1.94),
    "reduce_sum": (0.87, 0.67),
    "rem": (42.03, 39.89),
    "rsqrt": (-0.12, 3.75),
    "scatter-add": (-1.68, 2.16),
    "sin": (1.07, 4.16),
    "sinh": (-0.08, 8.23),
    "tan": (11.53, 11.41),
    "tanh": (-0.37, -0.87),
    "transpose": (0.43, 0.18),
}

# For each of these inside a loop.
STEP_OF_TINY_LOOP = 0.6
STEP_OF_LOOP = 4.6
FUNCTION_OF_SCALARS = -7.1
SMALL_FACTORIZATION = 856.2

# What one of our calls takes, and a byte that is stored between XLA's work and ours.
CALL = 290.3
STORED_BYTE = 0.284
