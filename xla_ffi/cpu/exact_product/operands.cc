#include "cpu/exact_product/operands.h"

#include <algorithm>

#include "cpu/runtime/scratch.h"

namespace jax_ops::cpu {
namespace {

// The columns that are cast or transposed at a time. A multiple of the width of any panel.
constexpr int kStagedColumns = 32;

struct Staging : Buffer {};

}  // namespace

const WideningKernels& OperandReader::kernels(Measure measure) const {
  return exact_kernels().widening[int(product_.accumulator()) - int(DType::kFloat32)][int(measure)];
}

void OperandReader::read_rows(Role role, const Block& block, int part, bool negates, Rows to,
                              Measure measure, double* measures) {
  const Grid from = worker_.read_rows(role, block, thread_scratch<Staging>());
  kernels(measure).rows(from, part, negates, to, measures);
}

Panels OperandReader::read_panels(Role role, const Block& block, int part, Buffer& to,
                                  Measure measure, double* measures) {
  Panels panels = {nullptr, kernels_for(DType::kFloat64).tile_columns, block.rows, block.columns};
  panels.data = reserve_doubles(to, ceil_div(block.columns, panels.width) * panels.stride());
  const bool is_adjacent = block.across.strides[role] == 1;
  const int at_once = !is_adjacent               ? kStagedColumns
                      : worker_.needs_cast(role) ? 2 * kPadding
                                                 : block.columns;
  for (int first = 0; first < block.columns; first += at_once) {
    const int columns = std::min(at_once, block.columns - first);
    const Block some = {block.across.moved(block.offsets, first), block.down, block.rows,
                        block.across, columns};
    kernels(measure).panels(worker_.read_rows(role, some, thread_scratch<Staging>()), part,
                            {panels.column(first), panels.width, block.rows, columns},
                            measures + first);
  }
  return panels;
}

void OperandReader::read_line(Role role, const Product::PerRole& offsets, const Product::Axis& axis,
                              int count, double* to, int pitch) {
  const Block line = {offsets, kNoLines, 1, axis, count};
  const Grid from = worker_.read_rows(role, line, thread_scratch<Staging>());
  double unused = 0;
  for (int part = 0; part < product_.parts(); ++part) {
    kernels(Measure::kLargest).rows(from, part, false, {to + part * pitch, 0, 1, count}, &unused);
  }
}

}  // namespace jax_ops::cpu
