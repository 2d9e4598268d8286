// The last step of each row function. The steps before it follow from that.
#pragma once

#include "math/rows/moments.h"
#include "math/rows/norm.h"
#include "math/rows/softmax.h"

namespace jax_ops::JAX_OPS_ISA {

// A line for each RowFunction, and a column for each RowMode.
template <class V, RowFunction kFunction, RowMode kMode>
using LastRowStep =
    Nth<int(kFunction) * kRowModeCount + int(kMode),                                      //
        Softmax<V>, SoftmaxTangent<V>, SoftmaxTangent<V>,                                 //
        LogSoftmax<V>, LogSoftmaxTangent<V>, LogSoftmaxCotangent<V>,                      //
        Standardize<V>, StandardizeDerivative<V, false>, StandardizeDerivative<V, true>,  //
        LogSumExp<V>, LogSumExpTangent<V>, LogSumExpCotangent<V>,                         //
        Variance<V, false>, VarianceTangent<V, false>, VarianceCotangent<V, false>,       //
        Variance<V, true>, VarianceTangent<V, true>, VarianceCotangent<V, true>,          //
        Norm<V>, NormTangent<V>, NormCotangent<V>>;

}  // namespace jax_ops::JAX_OPS_ISA
