# A derivative by two inputs, with parameters of both kinds, and a reduction that states none.
format: 2
reductions:
  - name: distance
    inputs: [x, y]
    parameters: {cut: {type: value, default: -inf}, shift: {type: float64, per_list: true}}
    values: [float64]
    tuned: []
    where: x > cut
    define: {gap: x - y + shift}
    result: value
    order: lanes
    identity: 0
    load: gap * gap
    combine: a + b
    finish: sqrt(a)
    derivative:
      by: {x: gradient * gap / output, y: -gradient * gap / output}

  - {name: total, values: [float64], tuned: [], result: value, order: lanes, identity: 0, combine: a + b}
