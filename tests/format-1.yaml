# A file of format 1 that uses every key, function and operator. It must open in every release,
# so it is never edited.
format: 1
reductions:
  - name: middle
    values: [real]
    result: float64
    order: lanes
    identity: 0
    combine: a + b
    finish: a / float64(count)

  - name: floats
    description: Every function of floats.
    listed: true
    values: [float]
    result: float64
    order: sequential
    empty_is_null: true
    centre_from: middle
    accumulator: {total: result, low: value, at: position}
    initial: highest
    define:
      z: complex(x, -x)
      odd: "!isnan(x) && (isinf(x) || x >= 1 || x <= lowest) && !propagate"
    identity: {total: 0, low: initial, at: none}
    load:
      total: powi(float64(x) - centre, power) * pow(exp(log(sqrt(abs(float64(x))))), 2)
      low: "odd ? copysign(real(z), imag(z)) : value(x)"
      at: position
    combine: {total: a.total + b.total, low: "min(a.low, b.low)", at: "max(a.at, b.at)"}
    finish: a.total - ddof
    second: {result: value, finish: a.low, always: false}

  - name: integers
    values: [bool, signed, unsigned]
    result: wide
    other_results: [narrow]
    order: lanes
    integer_order: any
    accumulator: result
    identity: 0
    load: "x > 0 && x != 1 || x == 0 || x < 1 ? result(x) & ~0 : result(x) | 1"
    combine: a ^ b
    step: "a ^ (x > 0 && x != 1 || x == 0 || x < 1 ? result(x) & ~0 : result(x) | 1)"
