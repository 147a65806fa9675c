# The sum is kept relative to the largest value so far, so that exp never overflows.
format: 1
reductions:
  - name: log_sum_exp
    description: The logarithm of the sum of the exponentials of each list.
    values: [float]
    result: value
    order: lanes
    accumulator: {top: value, total: value}
    identity: {top: -inf, total: 0}
    load: {top: x, total: 1}
    define:
      top: max(a.top, b.top)
      # Testing for equality first keeps inf - inf out.
      a_share: "a.top == top ? a.total : a.total * exp(a.top - top)"
      b_share: "b.top == top ? b.total : b.total * exp(b.top - top)"
    combine: {top: top, total: a_share + b_share}
    finish: a.top + log(a.total)
