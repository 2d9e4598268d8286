// The steps of chains. Each ends by calling the next, which compilers make a jump, and hands it the
// accumulator as eight arguments, which x86-64 and AArch64 both pass in registers.
#include "cpu/elementwise/chain.h"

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

constexpr int kAdd = kCodeAt<0>, kSubtract = kCodeAt<1>, kMultiply = kCodeAt<2>;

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
  static void set(R (&registers)[8], int i, Truth x) {
    set(registers, i, reinterpret<T>(all_ones(x)));
  }
  static Truth as_mask(V x) { return from_all_ones(reinterpret<SignedOfSize<sizeof(T)>>(x)); }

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

  // What a step does to the accumulator is an action.
  template <class TheOp, int kForm, int... kOperand>
  struct Compute {
    static constexpr bool kIsLast = false;
    static void act(const Step*& next, Places places, size_t first, R (&accumulator)[8]) {
      constexpr bool kSelects = TheOp::kKind == OpKind::kSelect;
      const Step& step = *next++;
      JAX_OPS_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        set(accumulator, i,
            TheOp::apply(operand<source_in(kForm, kOperand), (kSelects && kOperand == 0)>(
                accumulator, places[step.places[kOperand]], first, i)...));
      }
    }
  };

  template <Move kMove>
  struct Moving {
    static constexpr bool kIsLast = kMove >= Move::kStoreLast;
    static void act(const Step*& next, Places places, size_t first, R (&accumulator)[8]) {
      std::byte* const place = places[next++->places[0]];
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
    }
  };

  template <class First, class Second>
  struct Both {
    static constexpr bool kIsLast = false;
    static void act(const Step*& next, Places places, size_t first, R (&accumulator)[8]) {
      First::act(next, places, first, accumulator);
      Second::act(next, places, first, accumulator);
    }
  };

  template <class Action>
  [[gnu::flatten, gnu::aligned(64)]] static void take(const Step* step, Places places, size_t first,
                                                      R r0, R r1, R r2, R r3, R r4, R r5, R r6,
                                                      R r7) {
    R accumulator[] = {r0, r1, r2, r3, r4, r5, r6, r7};
    Action::act(step, places, first, accumulator);
    if constexpr (!Action::kIsLast) go_to(step, places, first, accumulator);
  }

  [[gnu::flatten]] static void loop(const Step* steps, Places places, size_t count) {
    for (size_t first = 0; first < count; first += kGroup) go_to(steps, places, first, {});
#ifdef __AVX__
    // GCC omits this after a call that takes vectors, and then the caller's SSE code stalls.
    __builtin_ia32_vzeroupper();
#endif
  }

  template <class TheOp, int kForm, int... kOperand>
  static constexpr Code code_for(std::integer_sequence<int, kOperand...>) {
    constexpr bool kSelects = TheOp::kKind == OpKind::kSelect;
    if constexpr (kForm + 1 >= form_count(TheOp::kArity) ||
                  (kSelects && source_in(kForm, 0) == From::kScalar)) {
      return nullptr;
    } else {
      return take<Compute<TheOp, kForm, kOperand...>>;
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

  static Step make_step(int code, const From* sources, const int* places) {
    const Entry& entry = *find_entry(code);
    // With the accumulator first, more steps have a pair.
    const bool swaps = (code == kAdd || code == kMultiply) && sources[1] == From::kAccumulator;
    Step step{};
    int form = 0;
    for (int i = 0; i < entry.arity; ++i) {
      form += int(sources[i ^ swaps]) * form_count(i);
      step.places[i] = places[i ^ swaps];
    }
    step.code = reinterpret_cast<cpu::StepCode>(entry.forms[form]);
    return step;
  }

  static Step make_move(Move move, int place) {
    using enum Move;
    static constexpr Code kMoves[] = {take<Moving<kLoadBools>>, take<Moving<kStore>>,
                                      take<Moving<kStoreBools>>, take<Moving<kStoreLast>>,
                                      take<Moving<kStoreBoolsLast>>};
    return {reinterpret_cast<cpu::StepCode>(kMoves[int(move)]), {place}};
  }

  template <class... Actions>
  struct Pairs {
    template <class First>
    static constexpr Code kAfter[] = {take<Both<First, Actions>>...};

    // The code that does what two codes do, or null.
    static cpu::StepCode find(cpu::StepCode first, cpu::StepCode second) {
      static constexpr Code kAlone[] = {take<Actions>...};
      static constexpr const Code* kBoth[] = {kAfter<Actions>...};
      const auto index_of = [](cpu::StepCode code) {
        int index = sizeof...(Actions) - 1;
        while (index >= 0 && kAlone[index] != reinterpret_cast<Code>(code)) --index;
        return index;
      };
      const int i = index_of(first), j = index_of(second);
      return i < 0 || j < 0 ? nullptr : reinterpret_cast<cpu::StepCode>(kBoth[i][j]);
    }
  };

  template <int kCode, From kFirst, From kSecond>
  using Binary = Compute<Op<kCode>, int(kFirst) + 3 * int(kSecond), 0, 1>;
  template <int kCode, From kOther>
  using Update = Binary<kCode, From::kAccumulator, kOther>;

  // These take less time than the jump from one to the next.
  using QuickPairs = Pairs<Update<kAdd, From::kArray>, Update<kAdd, From::kScalar>,
                           Update<kMultiply, From::kArray>, Update<kMultiply, From::kScalar>,
                           Update<kSubtract, From::kArray>, Update<kSubtract, From::kScalar>,
                           Moving<Move::kStore>>;

  // Two steps of Horner's rule, or of anything like it.
  template <class... Products>
  using PairsOfSums = Pairs<Both<Products, Update<kAdd, From::kArray>>...,
                            Both<Products, Update<kAdd, From::kScalar>>...,
                            Both<Products, Update<kSubtract, From::kArray>>...,
                            Both<Products, Update<kSubtract, From::kScalar>>...>;
  using Fours = PairsOfSums<Update<kMultiply, From::kArray>, Update<kMultiply, From::kScalar>>;

  static int merge_steps(Step* steps, size_t count) {
    const auto two_from = [&](size_t i) {
      return i + 1 < count ? QuickPairs::find(steps[i].code, steps[i + 1].code) : nullptr;
    };
    const auto four_from = [&](size_t i) { return Fours::find(two_from(i), two_from(i + 2)); };
    if (const cpu::StepCode code = four_from(0)) return steps->code = code, 4;
    if (const cpu::StepCode code = two_from(0); code && !four_from(1)) return steps->code = code, 2;
    return 1;
  }
};

template <class C>
constexpr cpu::ChainKernels kKernels = {C::kGroup,    C::loop,      C::has_op,
                                        C::make_step, C::make_move, C::merge_steps};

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
