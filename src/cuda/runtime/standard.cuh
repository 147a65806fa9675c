// NVRTC has no standard library, so this file defines the few parts of one that the engine uses.
// Under NVRTC, every standard header that the engine includes resolves to this file. No other
// compiler reads it.
#pragma once

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;

#define INT32_MAX 0x7FFFFFFF
#define INT64_MAX 0x7FFFFFFFFFFFFFFFL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT16_MAX 0xFFFF
#define UINT32_MAX 0xFFFFFFFFU
#define UINT64_MAX 0xFFFFFFFFFFFFFFFFUL
#define INFINITY __int_as_float(0x7F800000)
#define NAN __int_as_float(0x7FC00000)

namespace std {

using ::floor, ::fma, ::fmod, ::memcpy, ::pow, ::rint, ::sqrt;
using ::int16_t, ::int32_t, ::int64_t, ::int8_t;
using ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;

template <bool kCondition, class Yes, class No>
struct conditional {
  using type = Yes;
};
template <class Yes, class No>
struct conditional<false, Yes, No> {
  using type = No;
};
template <bool kCondition, class Yes, class No>
using conditional_t = typename conditional<kCondition, Yes, No>::type;

template <class T, class... Others>
inline constexpr bool is_one_of = (is_same_v<T, Others> || ...);
template <class T>
inline constexpr bool is_floating_point_v = is_one_of<T, float, double>;
template <class T>
inline constexpr bool is_unsigned_v = is_one_of<T, bool, uint8_t, uint16_t, uint32_t, uint64_t>;
template <class T>
inline constexpr bool is_signed_v = is_one_of<T, int8_t, int16_t, int32_t, int64_t, float, double>;
template <class T>
inline constexpr bool is_integral_v = (is_signed_v<T> || is_unsigned_v<T>)&&!is_floating_point_v<T>;
template <class T>
inline constexpr bool has_unique_object_representations_v = __has_unique_object_representations(T);

// The engine uses this only for types of 4 and 8 bytes.
template <class T>
using make_signed_t = conditional_t<sizeof(T) == 8, int64_t, int32_t>;

template <class T>
T without_const(const T&);
template <class T>
T&& declval();
template <class T>
using remove_const_t = decltype(without_const(declval<T>()));

}  // namespace std
