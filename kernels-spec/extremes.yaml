# The smallest and largest values of a list. `min(a, b)` and `max(a, b)` keep `a` unless `b` beats
# it, and an accumulator starts from a number, so a NaN is skipped unless it is let in on purpose.
format: 2
reductions:
  - name: min
    description: The smallest value of each list.
    values: [all]
    tuned: [uint8, int16, int32, int64, float]
    result: value
    order: any
    parameters:
      initial: &initial
        description: A number that takes part in every list.
        type: value
        default: highest
        refuses: [nan]
    null_if: count == 0 && !given(initial)
    identity: initial
    combine: "propagate && isnan(b) && !isnan(a) ? b : min(a, b)"

  - name: max
    description: The largest value of each list.
    values: [all]
    tuned: [uint8, int16, int32, int64, float]
    result: value
    order: any
    parameters: {initial: {<<: *initial, default: lowest}}
    null_if: count == 0 && !given(initial)
    identity: initial
    combine: "propagate && isnan(b) && !isnan(a) ? b : max(a, b)"

  - name: minmax
    description: The smallest value of each list, and the largest as the second result.
    values: [all]
    tuned: [int32, int64, float]
    result: value
    order: any
    empty_is_null: true
    accumulator: {low: value, high: value}
    identity: {low: highest, high: lowest}
    load: {low: x, high: x}
    define:
      poisons: propagate && isnan(b.low) && !isnan(a.low)
    combine:
      low: "poisons ? b.low : min(a.low, b.low)"
      high: "poisons ? b.high : max(a.high, b.high)"
    finish: a.low
    outputs:
      maxima: {result: value, finish: a.high, always: true}
