// The element types.
#pragma once

namespace jax_ops {

// Exported programs depend on this order, through the op codes of the casts.
enum class DType : unsigned char {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat8E4M3FN,
  kFloat8E5M2,
  kBfloat16,
  kFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kNone,
};

inline constexpr int kDTypeCount = static_cast<int>(DType::kNone);

// As NumPy and ml_dtypes spell them.
constexpr const char* name_of(DType dtype) {
  constexpr const char* kNames[kDTypeCount] = {
      "bool",    "int8",    "int16",   "int32",         "int64",       "uint8",
      "uint16",  "uint32",  "uint64",  "float8_e4m3fn", "float8_e5m2", "bfloat16",
      "float16", "float32", "float64", "complex64",     "complex128"};
  return kNames[static_cast<int>(dtype)];
}

constexpr int size_of(DType dtype) {
  // A literal, since GCC would build a local array afresh for each call.
  return "\1\1\2\4\10\1\2\4\10\1\1\2\2\4\10\10\20"[static_cast<int>(dtype)];
}

constexpr bool is_narrow(DType dtype) {
  return dtype >= DType::kFloat8E4M3FN && dtype <= DType::kFloat16;
}

constexpr bool is_complex(DType dtype) {
  return dtype == DType::kComplex64 || dtype == DType::kComplex128;
}

}  // namespace jax_ops
