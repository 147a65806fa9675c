# Awkward Array's statistics, each as one kernel. Unlike ours, they divide by the sum of the weights
# whatever it is. They serve jagreduce.awkward alone, and are no part of the public interface.
format: 2
reductions:
  - name: awkward_nansum
    description: The sum of the values that are not NaN.
    listed: false
    values: [float]
    result: value
    order: lanes
    identity: 0
    load: "isnan(x) ? 0 : x"
    combine: a + b

  - &ratio
    name: awkward_weighted_mean
    description: The weighted mean, which is infinite where the weights cancel.
    listed: false
    inputs: [x, weights]
    values: [float]
    result: float64
    order: lanes
    define: {w: float64(weights)}
    accumulator: {x: float64, w: float64}
    identity: {x: 0, w: 0}
    load: {x: float64(x) * w, w: w}
    combine: {x: a.x + b.x, w: a.w + b.w}
    finish: a.x / a.w

  - <<: *ratio
    name: awkward_weighted_moment
    description: The weighted mean of an integer power of the values.
    values: [float64]
    tuned: []
    parameters: {power: int64}
    load: {x: "powi(x, power) * w", w: w}

  - name: awkward_moment
    description: The mean of an integer power of the values.
    listed: false
    values: [real]
    tuned: []
    parameters: {power: int64}
    result: float64
    order: lanes
    identity: 0
    load: powi(float64(x), power)
    combine: a + b
    finish: a / float64(count)

  - &covar
    name: awkward_weighted_covar
    description: The weighted covariance, also where the weights sum to less than ddof.
    listed: false
    inputs: [x, y, weights]
    values: [float64]
    parameters: {ddof: {type: float64, default: 0}}
    result: float64
    passes:
      - order: lanes
        accumulator: {x: float64, y: float64, w: float64}
        identity: {x: 0, y: 0, w: 0}
        load: {x: x * weights, y: y * weights, w: weights}
        combine: {x: a.x + b.x, y: a.y + b.y, w: a.w + b.w}
        gives: {mean_x: a.x / a.w, mean_y: a.y / a.w, total: a.w}
    order: lanes
    identity: 0
    load: weights * (x - mean_x) * (y - mean_y)
    combine: a + b
    finish: "a / total * (ddof == 0 ? 1 : total / (total - ddof))"

  - <<: *covar
    name: awkward_weighted_corr
    description: The weighted correlation coefficient, which is infinite where a spread cancels.
    tuned: []
    parameters: {}
    define: {dx: x - mean_x, dy: y - mean_y}
    accumulator: {xy: float64, xx: float64, yy: float64}
    identity: {xy: 0, xx: 0, yy: 0}
    load: {xy: dx * dy * weights, xx: dx * dx * weights, yy: dy * dy * weights}
    combine: {xy: a.xy + b.xy, xx: a.xx + b.xx, yy: a.yy + b.yy}
    finish: a.xy / sqrt(a.xx * a.yy)

  - &fit
    name: awkward_linear_fit
    description: The intercept and slope of the least-squares line, and the error of each.
    listed: false
    inputs: [x, y]
    values: [float64]
    tuned: []
    result: float64
    order: lanes
    define: {determinant: a.w * a.xx - a.x * a.x}
    accumulator: {w: float64, x: float64, y: float64, xx: float64, xy: float64}
    identity: {w: 0, x: 0, y: 0, xx: 0, xy: 0}
    load: {w: 1, x: x, y: y, xx: x * x, xy: x * y}
    combine: {w: a.w + b.w, x: a.x + b.x, y: a.y + b.y, xx: a.xx + b.xx, xy: a.xy + b.xy}
    finish: (a.xx * a.y - a.x * a.xy) / determinant
    outputs:
      slope: {result: float64, finish: (a.w * a.xy - a.x * a.y) / determinant, always: true}
      intercept_error: {result: float64, finish: sqrt(a.xx / determinant), always: true}
      slope_error: {result: float64, finish: sqrt(a.w / determinant), always: true}

  - <<: *fit
    name: awkward_weighted_linear_fit
    description: The intercept and slope of the weighted least-squares line, and the error of each.
    inputs: [x, y, weights]
    load: {w: weights, x: x * weights, y: y * weights, xx: x * x * weights, xy: x * y * weights}
