# A parameter that is named like one of min's, results per value under a `where`, and a parameter
# that a float64 cannot hold.
format: 2
reductions:
  - &above
    name: above
    parameters: {initial: {type: value, default: 0}}
    values: [float64]
    tuned: []
    where: x > 0
    result: value
    order: lanes
    identity: 0
    combine: a + b
    finish: a + initial
    empty_is_null: true

  - {name: running_above, scan: above}

  - {name: halved, parameters: {cut: value}, values: [float64], tuned: [], where: x > cut, result: value, each: x / 2}

  - <<: *above
    name: if_odd
    parameters: {number: int64}
    finish: "(number & 1) == 1 ? a : 0"
