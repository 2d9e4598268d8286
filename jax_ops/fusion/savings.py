"""Written by tools/calibrate.py: XLA's time less ours, in nanoseconds of a CPU.

jax 0.12.2 on Intel(R) Xeon(R) Processor (family 6, model 167), 2 cores, avx512
"""

# For each element of a primitive, in float32 and in float64.
PER_ELEMENT = {
    "acos": (-0.36, 39.77),
    "acosh": (0.67, 5.43),
    "argmax": (5.60, 4.58),
    "asin": (-0.41, 39.25),
    "asinh": (-0.10, 7.10),
    "atan": (-0.63, 0.44),
    "atan2": (45.81, 44.83),
    "atanh": (1.90, 5.07),
    "cbrt": (31.07, 36.77),
    "concatenate": (0.21, -0.32),
    "cos": (0.50, 3.99),
    "cosh": (0.36, 10.51),
    "digamma": (9.39, 63.33),
    "erf": (-1.09, 7.38),
    "erf_inv": (1.26, 10.70),
    "erfc": (0.41, -2.91),
    "exp": (0.27, 0.85),
    "exp2": (0.46, -0.57),
    "expm1": (1.58, 0.63),
    "gather": (0.62, 0.63),
    "lgamma": (14.45, 3.10),
    "log": (-0.29, -0.13),
    "log1p": (0.19, 0.65),
    "log2": (7.02, 11.93),
    "logistic": (0.40, 1.19),
    "pow": (7.68, 22.87),
    "random_bits": (19.44, 19.46),
    "reduce_max": (1.12, 0.78),
    "reduce_sum": (0.44, 1.08),
    "rem": (60.08, 61.31),
    "rsqrt": (-0.17, -0.26),
    "scatter-add": (-0.35, 1.69),
    "sin": (1.16, 4.60),
    "sinh": (0.97, 8.28),
    "tan": (18.67, 17.52),
    "tanh": (-0.08, -0.61),
    "transpose": (0.10, 0.64),
}

# For each of these inside a loop.
STEP_OF_TINY_LOOP = -1.3
STEP_OF_LOOP = 29.3
FUNCTION_OF_SCALARS = -15.7
SMALL_FACTORIZATION = 892.2

# What one of our calls takes, and a byte that is stored between XLA's work and ours.
CALL = 589.8
STORED_BYTE = 0.448
