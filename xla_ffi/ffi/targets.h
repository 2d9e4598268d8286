// The one table of targets, with a row for each kind of call. The extension makes its handlers from
// it, and so do the programs of tests/native.
#pragma once

#include "cpu/elementwise/elementwise.h"
#include "cpu/exact_product/exact_product.h"
#include "cpu/product/product.h"
#include "cpu/product/relay.h"
#include "cpu/reduce/merge_sums.h"
#include "cpu/reduce/reduce.h"
#include "cpu/rows/rows.h"
#include "cpu/scan/scan.h"
#include "cuda/elementwise.h"
#include "cuda/exact_product.h"
#include "cuda/product.h"
#include "cuda/reduce.h"
#include "cuda/rows.h"
#include "cuda/scan.h"

// Expands X(name, decode, run, plan) for each target:
//
//   name    is what a program calls it. Exported programs hold it, so it never changes.
//   decode  checks an EncodedCall, and returns the decoded call.
//   run     makes the cpu::Plan of the decoded call, given a number of threads. The plan is kept,
//           so the call needs a `rebind`. The call may be empty.
//   plan    is the cuda::Planner, which takes the EncodedCall, since CUDA may add buffers to it.
//
// This is a macro so that a build without the CUDA backend can leave out the last column.
#define JAX_OPS_EACH_TARGET(X)                                                                \
  X("jax_ops_elementwise", decode_elementwise, cpu::plan_elementwise, cuda::plan_elementwise) \
  X("jax_ops_product", decode_product, cpu::plan_product, cuda::plan_product)                 \
  X("jax_ops_exact_product", decode_exact_product, cpu::plan_exact_product,                   \
    cuda::plan_exact_product)                                                                 \
  X("jax_ops_exact_merge", decode_exact_merge, cpu::plan_exact_merge, cuda::plan_exact_merge) \
  X("jax_ops_reduce", decode_reduction, cpu::plan_reduction, cuda::plan_reduction)            \
  X("jax_ops_map_reduce", decode_map_reduce, cpu::plan_reduction, cuda::plan_map_reduce)      \
  X("jax_ops_segment_sum", decode_segment_sum, cpu::plan_reduction, cuda::plan_segment_sum)   \
  X("jax_ops_partial_sum", decode_partial_sum, cpu::plan_reduction, cuda::plan_partial_sum)   \
  X("jax_ops_partial_segment_sum", decode_partial_segment_sum, cpu::plan_reduction,           \
    cuda::plan_partial_segment_sum)                                                           \
  X("jax_ops_merge_sums", decode_merge_sums, cpu::plan_merge_sums, cuda::plan_merge_sums)     \
  X("jax_ops_product_relay", decode_product_relay, cpu::plan_product_relay,                   \
    cuda::plan_product_relay)                                                                 \
  X("jax_ops_long_product", decode_product, cpu::plan_product, cuda::plan_long_product)       \
  X("jax_ops_rows", decode_rows, cpu::plan_rows, cuda::plan_rows)                             \
  X("jax_ops_cumsum", decode_scan, cpu::plan_scan, cuda::plan_scan)
