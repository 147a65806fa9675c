format: 2
reductions:
  - name: balance
    description: The length of the summed momentum of the particles above a cut.
    inputs: [pt, phi]
    parameters: {cut: value}
    values: [float]
    where: pt > cut
    result: value
    order: lanes
    accumulator: {x: value, y: value}
    identity: {x: 0, y: 0}
    load: {x: pt * cos(phi), y: pt * sin(phi)}
    combine: {x: a.x + b.x, y: a.y + b.y}
    finish: sqrt(a.x * a.x + a.y * a.y)
