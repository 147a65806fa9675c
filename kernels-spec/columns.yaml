# What stands in for min, max and their kin on a column that can have nulls, where NaN is skipped and
# there is no `initial`. The extreme of NaNs alone is NaN here, because in such a column an infinity
# would pass for a value. These are no part of the public interface.
format: 2
reductions:
  - &min
    name: column_min
    description: The smallest number of each list, or NaN if it has none.
    listed: false
    values: [float, complex]
    tuned: [float]
    result: value
    order: any
    empty_is_null: true
    identity: nan
    combine: "isnan(a) ? b : min(a, b)"

  - <<: *min
    name: column_max
    description: The largest number of each list, or NaN if it has none.
    combine: "isnan(a) ? b : max(a, b)"

  - <<: *min
    name: column_minmax
    description: The smallest and the largest number of each list, or NaN if it has none.
    accumulator: {low: value, high: value}
    identity: {low: nan, high: nan}
    load: {low: x, high: x}
    combine:
      low: "isnan(a.low) ? b.low : min(a.low, b.low)"
      high: "isnan(a.low) ? b.high : max(a.high, b.high)"
    finish: a.low
    outputs:
      maxima: {result: value, finish: a.high, always: true}

  - name: column_cummin
    description: The smallest number of each list up to each value, or NaN before the first.
    listed: false
    scan: column_min
    values: [float]

  - name: column_cummax
    description: The largest number of each list up to each value, or NaN before the first.
    listed: false
    scan: column_max
    values: [float]
