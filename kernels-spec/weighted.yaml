# Reductions with a weight for each value. The sum of the weights takes the place of the count.
format: 2
reductions:
  - name: weighted_sum
    description: The sum of each list's values times their weights.
    extends: sum
    inputs: [x, weights]
    values: [all]
    tuned: [float]
    result: wide
    other_results: [float64, narrow]
    order: lanes
    integer_order: any
    identity: 0
    load: result(x) * result(weights)
    combine: a + b

  - <<: &statistic
      inputs: [x, weights]
      values: [real]
      tuned: [float64]
      result: float64
      empty_is_null: true
      order: lanes
      define:
        w: float64(weights)
        dx: float64(x) - mean_x
        dy: float64(y) - mean_y
        weight: "a.w == 0 ? 1 : a.w"
        freedom: total - ddof
        defined: total != 0 && freedom > 0
        quotient: "a / (defined ? freedom : 1)"
        # As for corr without weights, except that both sums of squares may be negative.
        product: a.xx * a.yy
        spread: >-
          1e-300 < product && product < inf ? sqrt(product) : sqrt(a.xx / total) * sqrt(a.yy / total) * abs(total)
        ratio: "a.xy / copysign(spread == 0 ? 1 : spread, total)"
    name: weighted_mean
    description: The weighted mean of each list.
    extends: mean
    tuned: [float]
    accumulator: {x: float64, w: float64}
    identity: {x: 0, w: 0}
    load: {x: float64(x) * w, w: w}
    combine: {x: a.x + b.x, w: a.w + b.w}
    finish: "a.w == 0 ? nan : a.x / weight"

  - <<: &var
      <<: *statistic
      parameters: {ddof: {type: float64, default: 0, refuses: [nan, infinity]}}
      # As without weights, the centre of equal values is that value, and not their rounded mean. A
      # value whose weight is zero does not make them differ.
      passes: &mean_and_total
        - order: lanes
          accumulator: {x: float64, w: float64, x_low: float64, x_high: float64}
          identity: &nothing {x: 0, w: 0, x_low: inf, x_high: -inf}
          load: &one
            x: float64(x) * w
            w: w
            x_low: "w == 0 ? inf : float64(x)"
            x_high: "w == 0 ? -inf : float64(x)"
          combine: &both
            x: a.x + b.x
            w: a.w + b.w
            x_low: min(a.x_low, b.x_low)
            x_high: max(a.x_high, b.x_high)
          gives: {mean_x: "a.x_low == a.x_high ? a.x_low : a.x / weight", total: a.w}
      identity: 0
      load: dx * dx * w
      combine: a + b
      finish: "defined ? quotient : nan"
    name: weighted_var
    description: The weighted variance of each list, over the sum of its weights less ddof.
    extends: var
    derivative:
      passes: *mean_and_total
      define: {factor: "float64(gradient) / (defined ? freedom : 1)"}
      by:
        x: "defined ? 2 * w * dx * factor : 0"
        weights: "defined ? (dx * dx - float64(output)) * factor : 0"

  - <<: *var
    name: weighted_std
    description: The weighted standard deviation of each list, over the sum of its weights less ddof.
    extends: std
    finish: "defined ? sqrt(quotient) : nan"
    derivative:
      passes: *mean_and_total
      define:
        s: float64(output)
        differ: s > 0
        factor: "float64(gradient) / (differ ? freedom * s : 1)"
      by:
        x: "differ ? w * dx * factor : 0"
        weights: "differ ? (dx * dx - s * s) * factor / 2 : 0"

  - &covar
    <<: *var
    name: weighted_covar
    description: The weighted covariance of each pair of lists, over the sum of the weights less ddof.
    extends: covar
    inputs: [x, y, weights]
    passes:
      - order: lanes
        accumulator:
          {x: float64, y: float64, w: float64,
           x_low: float64, x_high: float64, y_low: float64, y_high: float64}
        identity: {<<: *nothing, y: 0, y_low: inf, y_high: -inf}
        load:
          <<: *one
          y: float64(y) * w
          y_low: "w == 0 ? inf : float64(y)"
          y_high: "w == 0 ? -inf : float64(y)"
        combine: {<<: *both, y: a.y + b.y, y_low: "min(a.y_low, b.y_low)", y_high: "max(a.y_high, b.y_high)"}
        gives:
          mean_x: "a.x_low == a.x_high ? a.x_low : a.x / weight"
          mean_y: "a.y_low == a.y_high ? a.y_low : a.y / weight"
          total: a.w
    load: dx * dy * w

  - <<: *covar
    name: weighted_corr
    description: The weighted correlation coefficient of each pair of lists.
    extends: corr
    parameters: {}
    accumulator: {xy: float64, xx: float64, yy: float64}
    identity: {xy: 0, xx: 0, yy: 0}
    load: {xy: dx * dy * w, xx: dx * dx * w, yy: dy * dy * w}
    combine: {xy: a.xy + b.xy, xx: a.xx + b.xx, yy: a.yy + b.yy}
    # Rounding can take the ratio just past 1. Negative weights can take it anywhere.
    finish: >-
      total == 0 || spread == 0 ? nan
      : abs(ratio) > 1 && abs(ratio) < 1.000000001 ? copysign(1, ratio) : ratio
