"""Written by tools/calibrate.py: XLA's time less ours, in nanoseconds of a CPU.

jax 0.12.2 on AMD EPYC (family 25, model 1), 2 cores, avx2
"""

# For each element of a primitive, in float32 and in float64.
PER_ELEMENT = {
    "acos": (-1.63, 20.26),
    "acosh": (1.04, 4.11),
    "argmax": (1.90, 2.70),
    "asin": (-0.97, 36.26),
    "asinh": (1.69, -4.22),
    "atan": (-0.71, 0.09),
    "atan2": (27.47, 24.57),
    "atanh": (1.41, 3.21),
    "cbrt": (16.36, 17.62),
    "concatenate": (1.30, 1.76),
    "cos": (1.39, 1.99),
    "cosh": (-0.08, 8.27),
    "digamma": (13.84, 81.02),
    "erf": (-0.45, 1.62),
    "erf_inv": (0.35, 4.80),
    "erfc": (-0.28, 1.40),
    "exp": (-0.18, 1.03),
    "exp2": (-0.32, -0.41),
    "expm1": (-0.32, 1.24),
    "gather": (1.00, 1.16),
    "lgamma": (17.64, 9.31),
    "log": (-0.34, 0.09),
    "log1p": (-0.43, 0.45),
    "log2": (2.72, 5.88),
    "logistic": (0.12, -0.12),
    "pow": (5.83, 13.69),
    "random_bits": (1.92, 3.33),
    "reduce_max": (0.85, 1.00),
    "reduce_sum": (0.40, 0.65),
    "rem": (28.57, 39.42),
    "rsqrt": (-0.61, 2.83),
    "scatter-add": (-1.93, 1.59),
    "sin": (0.56, 3.33),
    "sinh": (-0.05, 5.71),
    "tan": (10.80, 9.43),
    "tanh": (-0.09, -0.38),
    "transpose": (-0.45, 0.11),
}

# For each of these inside a loop.
STEP_ON_SCALARS = -0.3
STEP_ON_ARRAYS = 3.0
FUNCTION_OF_SCALARS = -6.0
SMALL_FACTORIZATION = 810.9

# What one of our calls takes, and a byte that is stored between XLA's work and ours.
CALL = 312.8
STORED_BYTE = 0.08
