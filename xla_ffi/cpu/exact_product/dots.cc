#include "cpu/exact_product/dots.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "cpu/exact_product/operands.h"
#include "cpu/runtime/scratch.h"
#include "math/common/product_results.h"

namespace jax_ops::cpu {
namespace {

using Elements = std::span<const Product::PerRole>;

// Elements with at most kDotLines rows of a and as many columns of b among them.
template <Float T>
class DotGroup {
 public:
  using Accumulator = baseline::ProductAccumulator<T>;

  // Takes as many of the first elements as fit.
  DotGroup(const ExactProduct& product, Elements elements)
      : product_(product),
        parts_(product.parts()),
        reader_(product),
        scratch_(thread_scratch<Scratch>()) {
    size_t size = 0;
    while (size < std::min<size_t>(elements.size(), kMostElements) &&
           place(kA, elements[size], size) && place(kB, elements[size], size)) {
      ++size;
    }
    elements_ = elements.first(size);
    if (scratch_.totals.size() < size * parts_) scratch_.totals.resize(size * parts_);
    for (Accumulator& total : totals()) total.clear();
  }

  size_t size() const { return elements_.size(); }

  // Of each part of each element.
  std::span<Accumulator> totals() const { return {scratch_.totals.data(), size() * parts_}; }

  void add_terms(int64_t begin, int64_t end) {
    double* const lines = reserve_doubles(scratch_.lines, 2 * kDotLines * parts_ * kPitch);
    const auto line = [&](Role role, int index) {
      return lines + (2 * index + role) * parts_ * kPitch;
    };
    for (int64_t start = begin; start < end; start += kMostDotTerms) {
      const int count = std::min<int64_t>(kMostDotTerms, end - start);
      for (const Role role : {kA, kB}) {
        for (int i = 0; i < line_counts_[role]; ++i) {
          Product::PerRole offsets = {};
          offsets[role] = line_offsets_[role][i] + start * product_.inner.strides[role];
          reader_.read_line(role, offsets, product_.inner, count, line(role, i), kPitch);
        }
      }
      for (size_t i = 0; i < size(); ++i) {
        const double *a = line(kA, lines_[kA][i]), *b = line(kB, lines_[kB][i]);
        for (int left = 0; left < parts_; ++left) {
          for (int right = 0; right < parts_; ++right) {
            add_dot(totals()[i * parts_ + (left ^ right)], a + left * kPitch, b + right * kPitch,
                    count, left & right ? -1.0 : 1.0);
          }
        }
      }
    }
  }

  void write() {
    for (size_t i = 0; i < size(); ++i) write(elements_[i], &totals()[i * parts_]);
  }

 private:
  static constexpr int kMostElements = kDotLines * kDotLines;
  static constexpr int kPitch = kMostDotTerms + kWidestVector;

  struct Scratch {
    std::vector<Accumulator> totals;
    Buffer lines;
  };

  // Finds the element's line of an operand, and returns whether there was room for it.
  bool place(Role role, const Product::PerRole& element, size_t index) {
    int64_t* const known = line_offsets_[role];
    const int line = std::find(known, known + line_counts_[role], element[role]) - known;
    if (line == kDotLines) return false;
    if (line == line_counts_[role]) known[line_counts_[role]++] = element[role];
    lines_[role][index] = line;
    return true;
  }

  static void add_dot(Accumulator& total, const double* x, const double* y, int count,
                      double sign) {
    if (total.special() != total.special()) return;
    alignas(64) double terms[3 * kMostDotTerms];
    const int found = exact_kernels().condense[sizeof(T) == 8](x, y, count, terms);
    for (int i = 0; i < found; ++i) total.add(sign * terms[i]);
    if (found >= 0) return;
    for (int k = 0; k < count; ++k) total.add_product(sign < 0 ? -x[k] : x[k], y[k]);
  }

  baseline::C128 read_scale(Role role, const Product::PerRole& element) {
    alignas(64) double parts[2 * kWidestVector];
    reader_.read_line(role, element, kNoLines, 1, parts, kWidestVector);
    return {parts[0], parts_ == 2 ? parts[kWidestVector] : 0.0};
  }

  void write(const Product::PerRole& element, Accumulator* totals) {
    const Array& result = product_.arrays[kResult];
    if (product_.form == ExactForm::kRounded) {
      baseline::Scales scales = {};
      if (product_.scaled) {
        scales = {read_scale(kC, element), read_scale(kAlpha, element), read_scale(kBeta, element)};
      }
      return write_exactly({result.data, result.dtype, element[kResult]}, totals, parts_,
                           product_.scaled ? &scales : nullptr);
    }
    uint32_t* words =
        reinterpret_cast<uint32_t*>(result.data) + element[kResult] * product_.words();
    for (int part = 0; part < parts_; ++part, words += product_.words() / parts_) {
      if (product_.form == ExactForm::kAccumulator) {
        totals[part].store(words);
      } else {
        store_estimate(words, estimate_of(totals[part]));
      }
    }
  }

  const ExactProduct& product_;
  const int parts_;
  OperandReader reader_;
  Scratch& scratch_;
  Elements elements_;
  int line_counts_[2] = {};  // These are for a and for b.
  int64_t line_offsets_[2][kDotLines];
  uint8_t lines_[2][kMostElements];
};

template <Float T>
void compute_groups(const ExactProduct& product, Elements elements) {
  while (!elements.empty()) {
    DotGroup<T> group(product, elements);
    group.add_terms(0, product.inner.extent);
    group.write();
    elements = elements.subspan(group.size());
  }
}

template <Float T>
void compute_shared(const ExactProduct& product, Elements elements, int64_t tasks,
                    const ThreadPool& pool) {
  std::vector<baseline::ProductAccumulator<T>> sums(elements.size() * product.parts());
  std::mutex mutex;
  pool.for_each_range(product.inner.extent, tasks, [&](int64_t begin, int64_t end) {
    DotGroup<T> group(product, elements);
    group.add_terms(begin, end);
    const std::lock_guard lock(mutex);
    uint32_t words[words_per_part(ExactForm::kAccumulator, DType::kFloat64)];
    for (size_t i = 0; i < sums.size(); ++i) {
      group.totals()[i].store(words);
      sums[i].add_stored(words);
    }
  });
  const DefaultFloatMode keep_subnormals;
  DotGroup<T> group(product, elements);
  std::ranges::copy(sums, group.totals().begin());
  group.write();
}

}  // namespace

void compute_dots(const ExactProduct& product, Elements elements) {
  (is_double(product.dtype) ? compute_groups<double> : compute_groups<float>)(product, elements);
}

void compute_long_dots(const ExactProduct& product, Elements elements, int64_t tasks,
                       const ThreadPool& pool) {
  (is_double(product.dtype) ? compute_shared<double> : compute_shared<float>)(product, elements,
                                                                              tasks, pool);
}

}  // namespace jax_ops::cpu
