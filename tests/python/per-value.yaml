# Scans and formulas for each value, with the features that the built-in ones lack.
format: 2
reductions:
  - name: share_above
    inputs: [x, weights]
    parameters: {cut: value}
    values: [float32]
    where: x > cut
    result: value
    passes:
      - {order: lanes, identity: 0, load: weights, combine: a + b, gives: {total: a}}
    each: weights / total

  - name: last_record
    description: The position of the first of the greatest values, and that value.
    listed: false
    values: [int16]
    result: position
    order: any
    accumulator: {best: value, at: position}
    identity: {best: lowest, at: none}
    load: {best: x, at: position}
    define:
      wins: b.at != none && (a.at == none || b.best > a.best || (b.best == a.best && b.at < a.at))
    combine: {best: "wins ? b.best : a.best", at: "wins ? b.at : a.at"}
    finish: a.at
    outputs: {best: {result: value, finish: a.best}}

  - {name: running_record, scan: last_record}

  - name: plain_mean
    listed: false
    values: [float64]
    result: value
    order: lanes
    identity: 0
    combine: a + b
    finish: a / value(count)
    empty_is_null: true

  - {name: running_mean, scan: plain_mean}
