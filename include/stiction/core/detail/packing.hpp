// Moving records between memory and lanes. A record is a struct X<S> whose members are all numbers
// of type S, so X<Lanes> is W records X<T>, transposed.
#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

#include "stiction/core/lanes.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

/// How many numbers S a record holds.
template <class Record, class S>
inline constexpr int numbers_in =
    std::is_empty_v<Record> ? 0 : static_cast<int>(sizeof(Record) / sizeof(S));

/// A number type of an odd size with no padding, so that any other member shows in a record's size.
struct OddNumber {
  using Scalar = float;
  Vec<char, 1021> bytes;
};

/// Records are packed number by number, so a member of another type would be scrambled.
template <class Record>
constexpr bool holds_only_numbers() {
  using Floats = typename Record::template With<float>;
  using Odd = typename Record::template With<OddNumber>;
  constexpr bool good =
      std::is_empty_v<Floats> || sizeof(Odd) * sizeof(float) == sizeof(Floats) * sizeof(OddNumber);
  static_assert(good,
                "stiction: every member of a cone, mass layout or Jacobian layout must be of its "
                "number type S, or a Vec of them");
  return good;
}

template <class T, class WideRecord, class Record>
STICTION_INLINE void set_lane(WideRecord& wide, int lane, const Record& record) {
  if constexpr (!std::is_empty_v<Record>) {
    constexpr int width = sizeof(WideRecord) / sizeof(Record);
    const auto* numbers = reinterpret_cast<const std::byte*>(&record);
    auto* bytes = reinterpret_cast<std::byte*>(&wide);
    STICTION_UNROLL
    for (int k = 0; k < numbers_in<Record, T>; ++k) {
      std::memcpy(bytes + (k * width + lane) * sizeof(T), numbers + k * sizeof(T), sizeof(T));
    }
  }
}

template <class T, class Record, class WideRecord>
STICTION_INLINE Record get_lane(const WideRecord& wide, int lane) {
  if constexpr (std::is_empty_v<Record>) {
    return {};
  } else {
    constexpr int width = sizeof(WideRecord) / sizeof(Record);
    Vec<T, numbers_in<Record, T>> numbers{};
    const auto* bytes = reinterpret_cast<const std::byte*>(&wide);
    STICTION_UNROLL
    for (int k = 0; k < numbers_in<Record, T>; ++k) {
      std::memcpy(&numbers[k], bytes + (k * width + lane) * sizeof(T), sizeof(T));
    }
    return __builtin_bit_cast(Record, numbers);
  }
}

// An array of T is no array of lanes, and a record is no array of numbers. So they are copied as
// bytes, which compilers turn into single loads and stores.

template <class S>
STICTION_INLINE S load(const ScalarOf<S>* numbers) {
  if constexpr (width_of<S> == 1) {
    return *numbers;
  } else {
    typename S::Register all;
    std::memcpy(&all, numbers, sizeof all);
    return S(all);
  }
}

template <class S>
STICTION_INLINE void store(ScalarOf<S>* numbers, S x) {
  if constexpr (width_of<S> == 1) {
    *numbers = x;
  } else {
    std::memcpy(numbers, &x.value, sizeof x.value);
  }
}

/// The sum of lanes First, First + Stride, ...
template <int First = 0, int Stride = 1, class S>
STICTION_INLINE ScalarOf<S> add_lanes(const S& x) {
  if constexpr (width_of<S> == 1) {
    return x;
  } else if constexpr (Stride == width_of<S>) {
    return x[First];
  } else {
    return add_lanes<First, 2 * Stride>(x) + add_lanes<First + Stride, 2 * Stride>(x);
  }
}

/// The same sum by shuffles, for a loop that waits for it.
template <class S>
STICTION_INLINE auto add_halves(const S& x) {
  if constexpr (sizeof(S) > 16) {
    constexpr int half = width_of<S> / 2;
    return add_halves(Lanes<ScalarOf<S>, half>(S::Machine::template part<0, half>(x.value) +
                                               S::Machine::template part<half, half>(x.value)));
  } else {
    return add_lanes(x);
  }
}

template <int Count>
inline constexpr int first_half = static_cast<int>(std::bit_ceil(unsigned{Count})) / 2;

/// Of registers that lie one after another, in the same order for any width.
template <class S, int Count>
STICTION_INLINE ScalarOf<S> add_halves(const Vec<S, Count>& given) {
  Vec<S, Count> all;
  copy(given, all);
  STICTION_UNROLL
  for (int half = first_half<Count>; half > 0; half /= 2) {
    STICTION_UNROLL
    for (int k = 0; k < half; ++k) {
      if (k + half < Count) all[k] = all[k] + all[k + half];
    }
  }
  return add_halves(all[0]);
}

/// A long sum with the same bits for any width: term j adds to partial sum j mod 8.
template <class S>
class OrderedSum {
 public:
  STICTION_INLINE void add(const S& terms) {
    S& own = partial_[next_++ % count];
    own = own + terms;
  }
  STICTION_INLINE ScalarOf<S> total() const { return add_halves(partial_); }

 private:
  static constexpr int count = 8 / width_of<S>;
  Vec<S, count> partial_ = Vec<S, count>::filled(S(0));
  int next_ = 0;
};

/// Sets number k of a record.
template <class S, class Record>
STICTION_INLINE void set_number(Record& record, int k, S x) {
  std::byte* const place = reinterpret_cast<std::byte*>(&record) + k * sizeof(S);
  if constexpr (width_of<S> == 1) {
    std::memcpy(place, &x, sizeof x);
  } else {
    std::memcpy(place, &x.value, sizeof x.value);
  }
}

/// Sets a record of numbers S to zero. GCC would call memset, which takes longer to start.
template <class S, class Record>
STICTION_INLINE void clear(Record& record) {
  STICTION_UNROLL
  for (int k = 0; k < numbers_in<Record, S>; ++k) set_number(record, k, S(0));
}

/// The same numbers in another type, such as float, lanes or jets.
template <class To, class From, int N>
STICTION_INLINE Vec<To, N> converted(const Vec<From, N>& x) {
  Vec<To, N> result{};
  STICTION_UNROLL_LONG
  for (int k = 0; k < N; ++k) result[k] = static_cast<To>(x[k]);
  return result;
}

/// The same record over another number type: its numbers as constants.
template <class T, class To, class S, class Record>
STICTION_INLINE To widen(const Record& record) {
  if constexpr (std::is_empty_v<Record>) {
    return {};
  } else {
    return std::bit_cast<To>(converted<S>(std::bit_cast<Vec<T, numbers_in<Record, T>>>(record)));
  }
}

/// As `load`, from numbers that may be narrower.
template <class S, class U>
STICTION_INLINE S load_converted(const U* from) {
  if constexpr (width_of<S> == 1) {
    return S(ScalarOf<S>{*from});
  } else if constexpr (std::is_same_v<U, ScalarOf<S>>) {
    return load<S>(from);
  } else {
    return S(S::Machine::widened(from));
  }
}

}  // namespace stiction::detail
