"""The primitives that strict mode refuses on floats, each with the reason."""

from jax_ops.fusion.rules.rule import rule

_WINDOW = "window_dimensions window_strides padding base_dilation window_dilation"

for _names, _parameters in {
    "approx_top_k": "k reduction_dimension recall_target is_max_k aggregate_to_topk "
    "reduction_input_size_override",
    "conv_general_dilated": "window_strides padding lhs_dilation rhs_dilation dimension_numbers "
    "feature_group_count batch_group_count precision preferred_element_type out_sharding",
    "cumlogsumexp cummax cummin cumprod": "axis reverse",
    "fft": "fft_type fft_lengths",
    "pmax pmin": "axes axis_index_groups",
    "random_gamma": "log_space out_sharding",
    "reduce": "computation jaxpr dimensions",
    "reduce_prod": "axes",
    "reduce_window": f"{_WINDOW} jaxpr consts",
    "reduce_window_max reduce_window_min reduce_window_sum": _WINDOW,
    "select_and_gather_add select_and_scatter_add": f"{_WINDOW} select_prim",
    "select_and_scatter": f"{_WINDOW} select_jaxpr select_consts scatter_jaxpr scatter_consts",
    "householder_product": "",
    "eigh": "lower sort_eigenvalues subset_by_index algorithm",
    "ormqr": "left transpose",
    "qr": "full_matrices pivoting use_magma",
    "svd": "full_matrices compute_uv subset_by_index algorithm",
    "tridiagonal": "lower",
}.items():
    rule(_names, _parameters, lacking="we have not fixed an order for its arithmetic")

rule(
    "bessel_i0e bessel_i1e igamma igammac igamma_grad_a polygamma regularized_incomplete_beta zeta",
    lacking="we have no kernel for this function",
)

_NONSYMMETRIC = "we have no solver for nonsymmetric eigenproblems"
rule(
    "eig",
    "compute_left_eigenvectors compute_right_eigenvectors enable_eigvec_derivs implementation",
    lacking=_NONSYMMETRIC,
)
rule("hessenberg", lacking=_NONSYMMETRIC)
rule("schur", "compute_schur_vectors sort_eig_vals select_callable", lacking=_NONSYMMETRIC)
