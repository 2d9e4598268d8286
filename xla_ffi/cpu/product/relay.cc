// The head, body and tail of a turn are each an ordinary product, which starts from what its result
// holds. Their lengths are data, so each run plans them.
#include "cpu/product/relay.h"

#include <cstring>

#include "calls/real_view.h"
#include "core/float_mode.h"
#include "core/product_turn.h"
#include "cpu/product/product.h"

namespace jax_ops::cpu {
namespace {

// Adds the chains to the totals, and clears them. A plane has `size` real numbers.
template <class T>
void end_chains(std::byte* state, int64_t size, bool complex) {
  T *totals = reinterpret_cast<T*>(state), *of_re = totals + size, *of_im = of_re + size;
  const DefaultFloatMode keep_subnormals;
  if (complex) {
    for (int64_t i = 0; i < size; i += 2) {
      totals[i] += of_re[i] - of_im[i + 1];
      totals[i + 1] += of_re[i + 1] + of_im[i];
    }
  } else {
    for (int64_t i = 0; i < size; ++i) totals[i] += of_re[i];
  }
  std::memset(of_re, 0, (complex ? 2 : 1) * size * sizeof(T));
}

// The real product whose result is the unfinished chains. The parts of complex operands become two
// batch axes.
Product chains_of(Product product) {
  const int64_t size = product.size();
  product.start = Product::Start::kChain;
  product.arrays[kResult].data += size * size_of(product.accumulator());
  if (!is_complex(product.dtype)) return product;
  product.dtype = part_of(product.dtype);
  for (const Role role : {kA, kB, kResult}) {
    product.arrays[role].dtype = product.dtype;
    product.offsets[role] *= 2;
    for (auto* axis : {&product.rows, &product.columns, &product.inner}) axis->strides[role] *= 2;
    for (auto& axis : product.batch) axis.strides[role] *= 2;
  }
  Product::Axis of_a = {2, {}}, of_b = {2, {}};
  of_a.strides[kA] = of_b.strides[kB] = of_b.strides[kResult] = 1;
  of_a.strides[kResult] = 2 * size;
  product.batch.insert(product.batch.end(), {of_a, of_b});
  return product;
}

void take_terms(Product product, int64_t first, int64_t count, const ThreadPool& pool) {
  if (count == 0) return;
  product.offsets = product.inner.moved(product.offsets, first);
  product.inner.extent = count;
  plan_product(product, pool.size())->run(pool);
}

class RelayPlan final : public Plan {
 public:
  explicit RelayPlan(const ProductRelay& call) : call_(call) {}

  void run(const ThreadPool& pool) override {
    Product product = call_.product;
    product.start = Product::Start::kTotal;
    const DType dtype = product.accumulator(), part = part_of(dtype);
    std::byte* state = product.arrays[kResult].data;
    const int64_t plane_bytes = product.size() * size_of(dtype);
    if (state != call_.state) std::memcpy(state, call_.state, call_.planes * plane_bytes);

    const Turn turn(call_.turn, product.inner.extent, call_.planes > 1);
    take_terms(chains_of(product), 0, turn.head, pool);
    if (turn.ends_head) {
      const auto end = part == DType::kFloat32   ? end_chains<float>
                       : part == DType::kFloat64 ? end_chains<double>
                       : part == DType::kUint32  ? end_chains<uint32_t>
                                                 : end_chains<uint64_t>;
      end(state, plane_bytes / size_of(part), is_complex(dtype));
    }
    take_terms(product, turn.head, turn.body, pool);
    take_terms(chains_of(product), turn.head + turn.body, turn.tail, pool);
  }

 private:
  const ProductRelay& call_;
};

}  // namespace

std::unique_ptr<Plan> plan_product_relay(const ProductRelay& relay, int64_t) {
  if (relay.product.size() == 0) return std::make_unique<EmptyPlan>();
  return std::make_unique<RelayPlan>(relay);
}

}  // namespace jax_ops::cpu
