# Reductions that need something of the whole list before they can sum it.
format: 2
reductions:
  - &covar
    name: covar
    description: The covariance of each pair of lists, over their count less ddof.
    inputs: [x, y]
    parameters:
      ddof: {type: float64, default: 0, refuses: [nan, infinity],
             description: What is taken from the count; 1 gives the estimate from a sample.}
    values: [real]
    tuned: [float]
    result: float64
    empty_is_null: true
    # As for var, the centre of equal values is that value, and not their rounded mean.
    passes:
      - order: lanes
        accumulator:
          {x: float64, y: float64, x_low: inexact, x_high: inexact, y_low: inexact, y_high: inexact}
        identity: {x: 0, y: 0, x_low: inf, x_high: -inf, y_low: inf, y_high: -inf}
        load: {x: x, y: y, x_low: x, x_high: x, y_low: y, y_high: y}
        combine:
          x: a.x + b.x
          y: a.y + b.y
          x_low: min(a.x_low, b.x_low)
          x_high: max(a.x_high, b.x_high)
          y_low: min(a.y_low, b.y_low)
          y_high: max(a.y_high, b.y_high)
        gives:
          mean_x: "a.x_low == a.x_high ? float64(a.x_low) : (count == 0 ? 1 : a.x) / size"
          mean_y: "a.y_low == a.y_high ? float64(a.y_low) : (count == 0 ? 1 : a.y) / size"
    define:
      size: float64(max(count, 1))
      dx: float64(x) - mean_x
      dy: float64(y) - mean_y
      freedom: float64(count) - ddof
      defined: count > 0 && freedom > 0
      # For corr. One root of the product makes a list's correlation with itself exactly 1, but the
      # product may leave the range of normal numbers. Here and in the means, a result that will be
      # discarded has its operand replaced by 1, because a GPU is slow to divide 0 or take its root.
      product: a.xx * a.yy
      in_range: 1e-300 < product && product < inf
      no_spread: a.xx == 0 || a.yy == 0
      spread: >-
        sqrt(no_spread ? 1 : in_range ? product : a.xx) * sqrt(no_spread || in_range ? 1 : a.yy)
      ratio: "(no_spread ? 1 : a.xy) / spread"
    order: lanes
    identity: 0
    load: dx * dy
    combine: a + b
    finish: "defined ? a / (defined ? freedom : 1) : nan"

  - <<: *covar
    name: corr
    description: Pearson's correlation coefficient of each pair of lists.
    parameters: {}
    accumulator: {xy: float64, xx: float64, yy: float64}
    identity: {xy: 0, xx: 0, yy: 0}
    load: {xy: dx * dy, xx: dx * dx, yy: dy * dy}
    combine: {xy: a.xy + b.xy, xx: a.xx + b.xx, yy: a.yy + b.yy}
    # Rounding can take the ratio just past 1.
    finish: "no_spread ? nan : max(min(ratio, 1), -1)"

  # The values are shifted by the largest, so that no exponential overflows.
  - name: logsumexp
    description: The logarithm of the sum of the exponentials of each list's values.
    values: [real]
    tuned: [float]
    result: inexact
    passes:
      - &largest
        order: any
        identity: -inf
        combine: max(a, b)
        gives: {shift: "isinf(a) ? 0 : a"}
    order: lanes
    identity: 0
    load: exp(result(x) - shift)
    combine: a + b
    finish: log(a) + shift
    # The output would spare these passes, but it has lost the digits that the exponent needs.
    derivative:
      define: {power: exp(x - shift)}
      passes:
        - *largest
        - {order: lanes, identity: 0, load: power, combine: a + b,
           gives: {factor: "a == 0 ? 0 : gradient / a"}}
      by: {x: power * factor}
