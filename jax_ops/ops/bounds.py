"""The bounds that all elementwise ops share, in ULP. An op's record holds those of its own."""

# Of a first derivative in float32 and the shorter floats.
DERIVATIVE_BOUND = 4.0

# Of a complex result, by the dtype of its parts.
COMPLEX_BOUNDS = {"float32": 1.0, "float64": 4.0}

# Of a complex first derivative, in norm, for the ops that bound it.
COMPLEX_DERIVATIVE_BOUNDS = {"float32": 4.0, "float64": 40.0}
