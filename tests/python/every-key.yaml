# Between them, these reductions use every key that format 2 adds.
format: 2
reductions:
  - name: above_mean
    description: How many values exceed their list's mean by a margin, and the first and last.
    values: [int16, float32]
    parameters:
      margin: {type: float64, per_list: true}
      scale: {type: float64, default: 1, refuses: [nan]}
    passes:
      - {order: lanes, accumulator: float64, identity: 0, combine: a + b,
         gives: {mean: "a / float64(max(count, 1))"}}
    define: {is_above: float64(x) > mean + margin * scale}
    result: int64
    order: any
    accumulator: {n: int64, first: position, last: position}
    identity: {n: 0, first: none, last: none}
    load: {n: is_above, first: "is_above ? position : none", last: "is_above ? position : none"}
    combine:
      n: a.n + b.n
      first: "a.first == none ? b.first : b.first == none ? a.first : min(a.first, b.first)"
      last: max(a.last, b.last)
    finish: a.n
    outputs:
      first: {result: position, finish: a.first, always: true}
      last: {result: position, finish: a.last}
    null_if: a.n == 0

  - name: positive_mean
    values: [float]
    tuned: [float32]
    where: x > 0
    result: inexact
    order: lanes
    identity: 0
    combine: a + b
    finish: a / result(count)
    empty_is_null: true

  - name: scaled_positive_mean
    extends: positive_mean
    inputs: [x, factors]
    values: [float]
    tuned: []
    where: x > 0
    result: inexact
    order: lanes
    identity: 0
    load: x * factors
    combine: a + b
    finish: a / result(count)
    empty_is_null: true
