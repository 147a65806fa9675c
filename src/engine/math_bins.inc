// Returns the bin of x among `count` bins of equal width, with -1 for the underflow and `count` for
// the overflow. This is boost-histogram's rule, operation for operation. math.inc includes this
// file.

template <class T>
JAGREDUCE_INLINE Num<T> even_bin(Num<T> x, T low, T high, T count, bool includes_high) {
  const auto share = divide(subtract(x, splat(low)), splat(high - low));
  const auto is_last = equal(share, splat(includes_high ? T{1} : scalar::not_a_number()));
  const auto bin = select(less(share, splat(T{1})), rounded_down(multiply(share, splat(count))),
                          select(is_last, splat(count - 1), splat(count)));
  return select(less(share, splat(T{0})), splat(T{-1}), bin);
}
