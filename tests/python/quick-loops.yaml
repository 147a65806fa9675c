# Parameters for each list, beside the CPU's quicker loops. The search must not take those for rows,
# which read one set of parameters, and the formula must keep its parameter through both stages.
format: 2
reductions:
  - name: peak_above
    description: The position of the greatest value, and how far that is above a level.
    parameters: {level: {type: value, per_list: true}}
    values: [float32]
    result: position
    order: any
    seeks: greatest
    accumulator: {best: value, at: position}
    identity: {best: lowest, at: none}
    load: {best: x, at: "isnan(x) ? none : position"}
    define:
      wins: b.at != none && (a.at == none || b.best > a.best || (b.best == a.best && b.at < a.at))
    combine: {best: "wins ? b.best : a.best", at: "wins ? b.at : a.at"}
    finish: a.at
    outputs: {height: {result: value, finish: a.best - level, always: true}}

  - name: occupancy
    description: A softmax at each list's temperature, plus the value's position.
    parameters: {temperature: {type: value, per_list: true}}
    values: [float64]
    result: value
    define: {factor: exp(x / temperature)}
    passes:
      - {order: lanes, identity: 0, load: factor, combine: a + b, gives: {total: a}}
    each: factor / total + value(position)
