"""The primitives that strict mode refuses on floats, each with the reason."""

from jax_ops.fusion.rules.rule import rule

_NONSYMMETRIC = "we have no solver for nonsymmetric eigenproblems"
rule(
    "eig",
    "compute_left_eigenvectors compute_right_eigenvectors enable_eigvec_derivs implementation",
    lacking=_NONSYMMETRIC,
)
rule("schur", "compute_schur_vectors sort_eig_vals select_callable", lacking=_NONSYMMETRIC)

rule(
    "scaled_dot",
    "dimension_numbers preferred_element_type",
    lacking="we have no kernels for float8_e8m0fnu, the dtype of its scales",
)
