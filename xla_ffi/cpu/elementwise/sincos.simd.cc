#include "cpu/elementwise/sincos.h"

#include "lanes/memory.h"
#include "math/common/trig_core.h"

namespace jax_ops::JAX_OPS_ISA {
namespace {

[[gnu::flatten]] void loop(const void* x, void* sines, void* cosines, size_t count) {
  for (size_t i = 0; i < count; i += kLanes) {
    auto [sin, cos] = sincos(load<F64>(static_cast<const double*>(x) + i));
    store(static_cast<double*>(sines) + i, sin);
    store(static_cast<double*>(cosines) + i, cos);
  }
}

}  // namespace

extern constinit const cpu::SinCosKernel sincos_kernel = loop;

}  // namespace jax_ops::JAX_OPS_ISA
