# Every key of spec format 2, with each type rule, group of dtypes, operator and function.
format: 2
reductions:
  - &spread
    name: spread
    description: The mean distance of the values above a cut from their mean, less a shift.
    inputs: [x]
    values: [float64]
    tuned: []
    parameters:
      cut: value
      scale: {type: float64, default: 1, refuses: [nan, infinity], description: A factor.}
      shift: {type: float64, per_list: true}
    where: x > cut
    passes:
      - order: lanes
        integer_order: any
        accumulator: float64
        identity: 0
        load: x
        combine: a + b
        step: a + x
        gives: {mean: "a / float64(max(count, 1))"}
    define: {distance: abs(x - mean)}
    result: inexact
    order: lanes
    identity: 0
    load: distance
    combine: a + b
    finish: "(given(scale) ? scale : 1) * a / result(count) - shift"
    null_if: count < 2

  - name: first_least
    values: [Int16]
    tuned: []
    result: position
    order: any
    seeks: least
    accumulator: {best: value, at: position}
    identity: {best: highest, at: none}
    load: {best: x, at: position}
    define:
      wins: b.at != none && (a.at == none || b.best < a.best || (b.best == a.best && b.at < a.at))
    combine: {best: "wins ? b.best : a.best", at: "wins ? b.at : a.at"}
    finish: a.at
    outputs:
      least: {result: value, finish: a.best, always: true}
      bits: {result: int32, finish: "(~int32(a.best) & 0xF) | (1_0 ^ 2)"}
    empty_is_null: true

  - &total
    name: total
    values: [int16]
    tuned: []
    result: wide
    other_results: [float64, narrow]
    order: lanes
    integer_order: any
    identity: 0
    combine: a + b
    step: a + result(x)

  - <<: *total
    name: scaled_total
    extends: total
    inputs: [x, factors]
    load: result(x) * result(factors)
    step: a + result(x) * result(factors)

  - {name: running_total, scan: total, description: A scan., listed: true, values: [int16], tuned: []}

  - name: share
    values: [float64]
    tuned: []
    result: value
    passes:
      - {order: lanes, identity: 0, combine: a + b, gives: {whole: a}}
    each: x / whole

  - name: norm
    values: [float64]
    tuned: []
    result: value
    order: sequential
    identity: 0
    load: x * x
    combine: a + b
    finish: sqrt(a)
    derivative:
      define: {square: x * x}
      passes:
        - {order: lanes, identity: 0, load: square, combine: a + b, gives: {squares: a}}
      by: {x: "output == 0 ? 0 : gradient * x / sqrt(squares)"}

  - name: functions
    values: [float64]
    tuned: []
    result: value
    order: any
    identity: lowest
    define:
      z: complex(x, -x)
      smooth: exp(x) + log(x) + sin(x) + cos(x) + sinh(x) + cosh(x) + atan2(x, 2) + hypot(x, 2)
    load: "isinf(x) || !(x <= 1e3) ? nan : smooth + pow(x, 0.5) + powi(x, 3) + copysign(real(z), imag(z))"
    combine: "propagate && isnan(b) && !isnan(a) ? b : max(a, min(b, .inf))"

  - name: hidden
    listed: false
    values: [all, real, integer, signed, unsigned, float, complex]
    tuned: []
    result: int64
    order: any
    identity: 0
    load: 1
    combine: a + b
