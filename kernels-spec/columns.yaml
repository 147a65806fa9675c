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

  # For decimals of 128 bits, which come as two int64: `high` decides their order, and then `low`.
  - name: wide_minmax
    description: The two halves of the smallest pair of each list, and then those of the largest.
    listed: false
    inputs: [high, low]
    values: [int64]
    result: value
    order: any
    empty_is_null: true
    accumulator: {least_high: value, least_low: value, most_high: value, most_low: value}
    identity: {least_high: highest, least_low: highest, most_high: lowest, most_low: lowest}
    load: {least_high: high, least_low: low, most_high: high, most_low: low}
    define:
      is_less: b.least_high < a.least_high || (b.least_high == a.least_high && b.least_low < a.least_low)
      is_more: b.most_high > a.most_high || (b.most_high == a.most_high && b.most_low > a.most_low)
    combine:
      least_high: "is_less ? b.least_high : a.least_high"
      least_low: "is_less ? b.least_low : a.least_low"
      most_high: "is_more ? b.most_high : a.most_high"
      most_low: "is_more ? b.most_low : a.most_low"
    finish: a.least_high
    outputs:
      least_low: {result: value, finish: a.least_low, always: true}
      most_high: {result: value, finish: a.most_high, always: true}
      most_low: {result: value, finish: a.most_low, always: true}
