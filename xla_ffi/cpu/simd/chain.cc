// The steps of chains. Each ends by calling the next, which compilers make a jump, and hands it the
// accumulator as eight arguments, which x86-64 and AArch64 both pass in registers.
#include "cpu/chain.h"

#include <utility>

#include "math/activations/relu.h"
#include "math/arithmetic/basic.h"
#include "math/arithmetic/extrema.h"
#include "math/arithmetic/fma.h"
#include "math/arithmetic/round.h"
#include "math/arithmetic/sign.h"
#include "math/predicates/compare.h"
#include "math/predicates/where.h"

namespace jax_ops::JAX_OPS_ISA {

#ifdef JAX_OPS_SIMD
namespace {

using cpu::From;
using cpu::Move;
using cpu::Step;

// Each op costs a function for each way to find its operands, so these are the common ones.
constexpr const char* kNames[] = {
    "add",   "subtract", "multiply",  "divide",  "negative",   "square",  "reciprocal",   "sqrt",
    "fma",   "abs",      "sign",      "maximum", "minimum",    "relu",    "floor",        "rint",
    "where", "equal",    "not_equal", "less",    "less_equal", "greater", "greater_equal"};
constexpr int kOpCount = sizeof kNames / sizeof kNames[0];

template <int kCode>
constexpr const char* name_of_op() {
  if constexpr (Op<kCode>::kArity > 0) return Op<kCode>::kName;
  return "";
}

template <int... kCode>
constexpr int code_of(const char* name, std::integer_sequence<int, kCode...>) {
  constexpr const char* kAllNames[] = {name_of_op<kCode>()...};
  for (int code = 0;; ++code) {
    const char *a = name, *b = kAllNames[code];
    while (*a && *a == *b) ++a, ++b;
    if (*a == *b) return code;
  }
}
template <int kIndex>
constexpr int kCodeAt = code_of(kNames[kIndex], std::make_integer_sequence<int, kOpCodeLimit>());

// A form has a digit for each operand, in base 3, which says where it is from.
constexpr int form_count(int arity) { return arity == 0 ? 1 : 3 * form_count(arity - 1); }
constexpr From source_in(int form, int operand) { return From(form / form_count(operand) % 3); }

template <FloatVector V>
struct Chain {
  using T = typename V::Element;
  using R = typename V::Reg;
  using Truth = typename V::Truth;
  using Places = std::byte* const*;
  using Code = void (*)(const Step*, Places, size_t, R, R, R, R, R, R, R, R);
  static constexpr int kVectors = 8 * sizeof(R) / sizeof(V), kGroup = kVectors * kLanes;
  static_assert(kGroup <= cpu::kWidestGroup);

  static V get(const R (&registers)[8], int i) {
    V x;
    if constexpr (kSplit<T, kLanes>) {
      x.low.reg = registers[2 * i], x.high.reg = registers[2 * i + 1];
    } else {
      x.reg = registers[i];
    }
    return x;
  }
  static void set(R (&registers)[8], int i, V x) {
    if constexpr (kSplit<T, kLanes>) {
      registers[2 * i] = x.low.reg, registers[2 * i + 1] = x.high.reg;
    } else {
      registers[i] = x.reg;
    }
  }
  static void set(R (&registers)[8], int i, Truth x) { set(registers, i, reinterpret<T>(x.bits)); }
  static Truth as_mask(V x) { return {reinterpret<SignedOfSize<sizeof(T)>>(x)}; }

  static void go_to(const Step* step, Places places, size_t first, const R (&r)[8]) {
    reinterpret_cast<Code>(step->code)(step, places, first, r[0], r[1], r[2], r[3], r[4], r[5],
                                       r[6], r[7]);
  }

  template <From kFrom, bool kIsCondition>
  static auto operand(const R (&accumulator)[8], const std::byte* place, size_t first, int i) {
    if constexpr (kIsCondition) {
      return as_mask(operand<kFrom, false>(accumulator, place, first, i));
    } else if constexpr (kFrom == From::kAccumulator) {
      return get(accumulator, i);
    } else if constexpr (kFrom == From::kArray) {
      return load<V>(reinterpret_cast<const T*>(place) + first + i * kLanes);
    } else {
      return V(*reinterpret_cast<const T*>(place));
    }
  }

  template <class TheOp, int kForm, int... kOperand>
  [[gnu::flatten]] static void compute(const Step* step, Places places, size_t first, R r0, R r1,
                                       R r2, R r3, R r4, R r5, R r6, R r7) {
    constexpr bool kSelects = TheOp::kKind == OpKind::kSelect;
    R accumulator[] = {r0, r1, r2, r3, r4, r5, r6, r7};
    JAX_OPS_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      set(accumulator, i,
          TheOp::apply(operand < source_in(kForm, kOperand),
                       kSelects && kOperand == 0 > (accumulator, places[step->places[kOperand]],
                                                    first, i)...));
    }
    go_to(step + 1, places, first, accumulator);
  }

  template <Move kMove>
  [[gnu::flatten]] static void move(const Step* step, Places places, size_t first, R r0, R r1, R r2,
                                    R r3, R r4, R r5, R r6, R r7) {
    R accumulator[] = {r0, r1, r2, r3, r4, r5, r6, r7};
    std::byte* const place = places[step->places[0]];
    JAX_OPS_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      const size_t index = first + i * kLanes;
      if constexpr (kMove == Move::kLoadBools) {
        set(accumulator, i, resize<sizeof(T)>(load<Mask<1, kLanes>>(place + index)));
      } else if constexpr (kMove == Move::kStore || kMove == Move::kStoreLast) {
        store(reinterpret_cast<T*>(place) + index, get(accumulator, i));
      } else {
        store(place + index, as_mask(get(accumulator, i)));
      }
    }
    if constexpr (kMove < Move::kStoreLast) go_to(step + 1, places, first, accumulator);
  }

  [[gnu::flatten]] static void loop(const Step* steps, Places places, size_t count) {
    for (size_t first = 0; first < count; first += kGroup) go_to(steps, places, first, {});
  }

  template <class TheOp, int kForm, int... kOperand>
  static constexpr Code code_for(std::integer_sequence<int, kOperand...>) {
    constexpr bool kSelects = TheOp::kKind == OpKind::kSelect;
    if constexpr (kForm + 1 >= form_count(TheOp::kArity) ||
                  (kSelects && source_in(kForm, 0) == From::kScalar)) {
      return nullptr;
    } else {
      return compute<TheOp, kForm, kOperand...>;
    }
  }

  struct Entry {
    int code, arity;
    Code forms[form_count(kMaxArity)];
  };
  template <int kCode, int... kForm>
  static constexpr Entry make_entry(std::integer_sequence<int, kForm...>) {
    constexpr int kArity = Op<kCode>::kArity;
    return {
        kCode, kArity, {code_for<Op<kCode>, kForm>(std::make_integer_sequence<int, kArity>())...}};
  }
  template <int... kIndex>
  static const Entry* find_entry(int code, std::integer_sequence<int, kIndex...>) {
    static constexpr Entry kEntries[] = {make_entry<kCodeAt<kIndex>>(
        std::make_integer_sequence<int, form_count(Op<kCodeAt<kIndex>>::kArity)>())...};
    for (const Entry& entry : kEntries) {
      if (entry.code == code) return &entry;
    }
    return nullptr;
  }
  static const Entry* find_entry(int code) {
    return find_entry(code, std::make_integer_sequence<int, kOpCount>());
  }

  static bool has_op(int code) { return find_entry(code) != nullptr; }

  static cpu::StepCode find_op(int code, const From* operands) {
    const Entry& entry = *find_entry(code);
    int form = 0;
    for (int i = 0; i < entry.arity; ++i) form += int(operands[i]) * form_count(i);
    return reinterpret_cast<cpu::StepCode>(entry.forms[form]);
  }

  static cpu::StepCode find_move(Move wanted) {
    using enum Move;
    static constexpr Code kMoves[] = {move<kLoadBools>, move<kStore>, move<kStoreBools>,
                                      move<kStoreLast>, move<kStoreBoolsLast>};
    return reinterpret_cast<cpu::StepCode>(kMoves[int(wanted)]);
  }
};

template <class C>
constexpr cpu::ChainKernels kKernels = {C::kGroup, C::loop, C::has_op, C::find_op, C::find_move};

constexpr cpu::ChainTable make_table() {
  cpu::ChainTable table{};
  table.by_dtype[int(DType::kFloat32)] = &kKernels<Chain<F32>>;
  table.by_dtype[int(DType::kFloat64)] = &kKernels<Chain<F64>>;
  return table;
}

}  // namespace

extern constinit const cpu::ChainTable chain_table = make_table();
#else
extern constinit const cpu::ChainTable chain_table = {};  // Single lanes would gain little.
#endif

}  // namespace jax_ops::JAX_OPS_ISA
