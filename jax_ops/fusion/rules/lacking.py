"""The primitives that strict mode refuses on floats, each with the reason."""

from jax_ops.fusion.rules.rule import rule

for _names, _parameters in {
    "approx_top_k": "k reduction_dimension recall_target is_max_k aggregate_to_topk "
    "reduction_input_size_override",
    "cumlogsumexp cummax cummin cumprod": "axis reverse",
    "pmax pmin": "axes axis_index_groups",
    "random_gamma": "log_space out_sharding",
    "reduce": "computation jaxpr dimensions",
    "reduce_prod": "axes",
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
rule("schur", "compute_schur_vectors sort_eig_vals select_callable", lacking=_NONSYMMETRIC)
