# Sums in float64, and the statistics made of them. No step divides by zero, which is slow on a
# GPU even where the quotient is not used.
format: 2
reductions:
  - <<: &float64_sum
      values: [real]
      tuned: [float]
      result: float64
      order: lanes
      identity: 0
      combine: a + b
    name: mean
    description: The mean of each list.
    tuned: [int32, int64, float]
    empty_is_null: true
    finish: "count == 0 ? nan : a / float64(max(count, 1))"

  - <<: *float64_sum
    name: sum_of_squares
    description: The sum of the squares of each list's values.
    load: float64(x) * float64(x)

  - <<: *float64_sum
    name: sum_of_powers
    description: The sum of each list's values raised to an integer power.
    tuned: []
    parameters: {power: {type: int64, description: The exponent.}}
    load: powi(float64(x), power)

  - <<: *float64_sum
    name: centered_sum_of_squares
    description: The sum of the squared distances of each list's values from its centre.
    parameters: {centres: {type: float64, per_list: true, description: One for each list.}}
    define: {distance: float64(x) - centres}
    load: distance * distance

  - &var
    <<: *float64_sum
    name: var
    description: The variance of each list, over its count less ddof.
    parameters:
      ddof: {type: float64, default: 0, refuses: [nan, infinity],
             description: What is taken from the count; 1 gives the estimate from a sample.}
    empty_is_null: true
    # Rounding can take the mean of equal values away from them, which would give them a spread. So
    # the first pass also finds the extremes, and where those are equal they are the centre.
    passes:
      - &centre
        order: lanes
        accumulator: {sum: float64, low: inexact, high: inexact}
        identity: {sum: 0, low: inf, high: -inf}
        load: {sum: x, low: x, high: x}
        combine: {sum: a.sum + b.sum, low: "min(a.low, b.low)", high: "max(a.high, b.high)"}
        gives: {centre: &middle "a.low == a.high ? float64(a.low) : a.sum / float64(max(count, 1))"}
    define:
      distance: float64(x) - centre
      freedom: float64(count) - ddof
      defined: count > 0 && freedom > 0
      divisor: "defined ? freedom : 1"
    load: distance * distance
    finish: "defined ? a / divisor : nan"
    derivative:
      passes:
        - <<: *centre
          gives: {centre: *middle, factor: "defined ? 2 * float64(gradient) / divisor : 0"}
      by: {x: distance * factor}

  - <<: *var
    name: std
    description: The standard deviation of each list, over its count less ddof.
    finish: "defined ? sqrt(a / divisor) : nan"
    # Where all values are equal, the gradient is zero.
    derivative:
      define: {differ: output > 0}
      passes:
        - <<: *centre
          gives:
            centre: *middle
            factor: "differ ? float64(gradient) / (differ ? divisor * float64(output) : 1) : 0"
      by: {x: distance * factor}
