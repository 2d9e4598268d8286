// Computes one block of a product's result on one thread, in scratch memory of bounded size.
#pragma once

#include <cstdint>
#include <vector>

#include "calls/product.h"
#include "cpu/product/kernels.h"

namespace jax_ops::cpu {

const AccumulatorKernels& kernels_for(DType accumulator);

// Grows to the largest size that was asked of it.
class Buffer {
 public:
  // With room for the padding of a Kernel. Growing loses the contents.
  char* reserve(int64_t count, DType dtype);
  char* zeros(int64_t count, DType dtype);

 private:
  struct alignas(64) Line {
    char bytes[64];
  };
  std::vector<Line> lines_;
};

// A matrix of elements in each of the product's arrays.
struct Block {
  Product::PerRole offsets;
  const Product::Axis& down;
  int rows;
  const Product::Axis& across;
  int columns;

  Block transposed() const { return {offsets, across, columns, down, rows}; }
};

// Whether the product is real and shallow, and can be computed where its arrays lie.
bool is_plain_and_shallow(const Product& product);

// The caller provides the floating-point mode.
class BlockWorker {
 public:
  explicit BlockWorker(const Product& product);

  // Exact products read their operands through these too.
  bool needs_cast(Role role) const;
  Grid read_rows(Role role, const Block& block, Buffer& buffer);

  // Computes rows by columns of the product, in tiles that stay in registers.
  void multiply_tiles(const Block& block);

  // Computes one row along any axis, with a SIMD lane for each of up to kMaxChainLanes elements.
  void multiply_lanes(const Block& block);

  // Computes whole rows of the matrices along a batch axis, which is the block's `across`. The
  // product must be plain and shallow.
  void multiply_small(const Block& block);

  // Scales the totals of a block, rounds them and writes them to the result.
  void finish(const Block& block, const char* totals, int pitch);

  // Copies the block of the result into `totals`, if the product starts from what that holds.
  void resume(const Block& block, char* totals, int pitch) const;

 private:
  struct Scratch;

  Grid find(Role role, const Block& block) const;
  Grid stage(Role role, const Block& block, int pitch, Buffer& buffer);
  Grid read(Role role, const Block& block, Buffer& buffer);
  int panel_size(int depth) const;
  void pack(const Block& b, char* packed);
  void add_strip(Grid a, int rows, const char* packed, int depth, int columns, char* totals,
                 int pitch);

  const Product& product_;
  const DType accumulator_;
  const AccumulatorKernels& kernels_;
  const int size_;   // Of an accumulator, in bytes.
  const int parts_;  // Real numbers in an accumulator.
  Scratch& scratch_;
};

}  // namespace jax_ops::cpu
