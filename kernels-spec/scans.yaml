# Results for each value. A scan names the reduction whose arithmetic it runs.
format: 2
reductions:
  - name: cumsum
    description: The sum of each list's values up to each one.
    scan: sum
    tuned: [int64, float]

  - name: cumprod
    description: The product of each list's values up to each one.
    scan: prod
    tuned: [int64, float]

  - name: cummin
    description: The smallest of each list's values up to each one.
    scan: min
    values: [real]
    tuned: [int32, int64, float]

  - name: cummax
    description: The largest of each list's values up to each one.
    scan: max
    values: [real]
    tuned: [int32, int64, float]

  # The values are shifted by the largest, so that no exponential overflows.
  - name: softmax
    description: The exponential of each value, over the sum of those of its list.
    values: [real]
    tuned: [float]
    result: inexact
    define:
      power: exp(result(x) - largest)
    passes:
      - {order: any, identity: -inf, combine: "max(a, b)", gives: {largest: a}}
      - {order: lanes, identity: 0, load: power, combine: a + b, gives: {total: a}}
    each: power / total
    derivative:
      passes:
        - {order: lanes, identity: 0, load: gradient * output, combine: a + b, gives: {mean: a}}
      by: {x: output * (gradient - mean)}

  - name: broadcast
    description: Each list's one value or row, repeated for each of its values.
    algorithm: broadcast
    values: [all]
    result: value
