# Where Awkward Array's kernels answer differently from ours. These serve the Awkward layer alone,
# through awkward/mapping.yaml, and are no part of the public interface.
format: 2
reductions:
  # A NaN in first place wins; any other is skipped.
  - &argmin
    name: awkward_argmin
    description: argmin, except that a NaN in first place wins.
    listed: false
    values: [float]
    result: position
    order: any
    seeks: least
    accumulator: {best: value, at: position, first_nan: position, first: position}
    identity: {best: highest, at: none, first_nan: none, first: none}
    load:
      best: x
      at: "isnan(x) ? none : position"
      first_nan: "isnan(x) ? position : none"
      first: position
    define:
      <<: &choices
        take_b: b.at != none && (a.at == none || b_better || (a.best == b.best && b.at < a.at))
        b_starts: b.first != none && (a.first == none || b.first < a.first)
        x_starts: a.first == none
        take_x: x_better || (a.at == none && !isnan(x))
      b_better: b.best < a.best
      x_better: x < a.best
    # `first_nan` is `first` if that value is NaN, and else none.
    combine:
      best: "take_b ? b.best : a.best"
      at: "take_b ? b.at : a.at"
      first_nan: "b_starts ? b.first_nan : a.first_nan"
      first: "b_starts ? b.first : a.first"
    step:
      best: "take_x ? x : a.best"
      at: "take_x ? position : a.at"
      first_nan: "x_starts && isnan(x) ? position : a.first_nan"
      first: "x_starts ? position : a.first"
    finish: "a.first_nan != none ? a.first_nan : a.at"

  - <<: *argmin
    name: awkward_argmax
    description: argmax, except that a NaN in first place wins.
    seeks: greatest
    identity: {best: lowest, at: none, first_nan: none, first: none}
    define:
      <<: *choices
      b_better: b.best > a.best
      x_better: x > a.best

  # Awkward compares complex parts one by one, which with a NaN part is not an ordering. Only going
  # left to right gives its answer.
  - &complex_argmin
    name: awkward_complex_argmin
    description: Awkward's argmin of complex values.
    listed: false
    values: [complex]
    tuned: []
    result: position
    order: sequential
    accumulator: {best: value, at: position}
    identity: {best: 0, at: none}
    load: {best: x, at: position}
    define: &smaller
      level: real(b.best) == real(a.best)
      better: real(b.best) < real(a.best) || (level && imag(b.best) < imag(a.best))
    combine:
      best: "a.at == none || better ? b.best : a.best"
      at: "a.at == none || better ? b.at : a.at"
    finish: a.at

  - <<: *complex_argmin
    name: awkward_complex_argmax
    description: Awkward's argmax of complex values.
    define: &larger
      level: real(b.best) == real(a.best)
      better: real(b.best) > real(a.best) || (level && imag(b.best) > imag(a.best))

  # By offsets, `initial` is only the answer for an empty list.
  - &offsets_min
    <<: *complex_argmin
    name: awkward_offsets_complex_min
    description: Awkward's min of complex values, by offsets.
    result: value
    parameters: {initial: {type: value, default: highest}}
    identity: {best: initial, at: none}
    finish: a.best

  - <<: *offsets_min
    name: awkward_offsets_complex_max
    description: Awkward's max of complex values, by offsets.
    parameters: {initial: {type: value, default: lowest}}
    define: *larger

  # By parents, it takes part in every list.
  - &parents_min
    name: awkward_parents_complex_min
    description: Awkward's min of complex values, by parents.
    listed: false
    values: [complex]
    tuned: []
    result: value
    order: sequential
    accumulator: {best: value}
    parameters: {initial: {type: value, default: highest}}
    identity: {best: initial}
    load: {best: x}
    define: *smaller
    combine: {best: "better ? b.best : a.best"}
    finish: a.best

  - <<: *parents_min
    name: awkward_parents_complex_max
    description: Awkward's max of complex values, by parents.
    parameters: {initial: {type: value, default: lowest}}
    define: *larger

  # By parents, Awkward multiplies as C's Annex G does: where both parts come out NaN, an infinite
  # factor or an overflow still gives an infinity.
  - name: awkward_parents_complex_prod
    description: Awkward's product of complex values, by parents.
    listed: false
    values: [complex]
    tuned: []
    result: value
    order: sequential
    identity: 1
    define:
      p: real(a)
      q: imag(a)
      r: real(b)
      s: imag(b)
      plain: a * b
      a_infinite: isinf(p) || isinf(q)
      b_infinite: isinf(r) || isinf(s)
      overflowed: isinf(p * r) || isinf(q * s) || isinf(p * s) || isinf(q * r)
      recovers: isnan(real(plain)) && isnan(imag(plain)) && (a_infinite || b_infinite || overflowed)
      p2: "a_infinite || isnan(p) ? copysign(isinf(p) ? 1 : 0, p) : p"
      q2: "a_infinite || isnan(q) ? copysign(isinf(q) ? 1 : 0, q) : q"
      r2: "b_infinite || isnan(r) ? copysign(isinf(r) ? 1 : 0, r) : r"
      s2: "b_infinite || isnan(s) ? copysign(isinf(s) ? 1 : 0, s) : s"
    combine: "recovers ? complex(inf * (p2 * r2 - q2 * s2), inf * (p2 * s2 + q2 * r2)) : plain"

  - name: awkward_sum_of_negative_powers
    description: sum_of_powers through the C library's pow, which Awkward uses for negative powers.
    listed: false
    values: [real]
    tuned: []
    parameters: {power: int64}
    result: float64
    order: sequential
    identity: 0
    load: c_pow(float64(x), float64(power))
    combine: a + b
