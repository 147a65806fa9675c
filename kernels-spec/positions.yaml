# Where the smallest and largest values of a list are. Values are ranked, with NaN last under
# `skip` and first under `propagate`, and the lower position breaks a tie.
format: 2
reductions:
  - &argmin
    name: argmin
    description: The position of each list's first smallest value, and that value as the second result.
    values: [all]
    tuned: [uint8, int16, int32, int64, float]
    result: position
    order: any
    seeks: least
    empty_is_null: true
    accumulator: {best: value, at: position}
    identity: {best: highest, at: none}
    load: {best: x, at: position}
    define:
      <<: &ranking
        a_nan: isnan(a.best)
        b_nan: isnan(b.best)
        x_nan: isnan(x)
        b_ahead: "b_better || (propagate ? b_nan && !a_nan : a_nan && !b_nan)"
        tied: a.best == b.best || (a_nan && b_nan)
        take_b: a.at == none || (b.at != none && (b_ahead || (tied && b.at < a.at)))
        take_x: "a.at == none || x_better || (propagate ? x_nan && !a_nan : a_nan && !x_nan)"
      b_better: b.best < a.best
      x_better: x < a.best
    combine: {best: "take_b ? b.best : a.best", at: "take_b ? b.at : a.at"}
    step: {best: "take_x ? x : a.best", at: "take_x ? position : a.at"}
    finish: a.at
    outputs:
      values: {result: value, finish: "!propagate && a_nan ? highest : a.best"}

  - &argmax
    <<: *argmin
    name: argmax
    description: The position of each list's first largest value, and that value as the second result.
    seeks: greatest
    identity: {best: lowest, at: none}
    define:
      <<: *ranking
      b_better: b.best > a.best
      x_better: x > a.best
    outputs:
      values: {result: value, finish: "!propagate && a_nan ? lowest : a.best"}

  # These two stand in on a column that can have nulls, as the entries of columns.yaml do.
  - <<: [&of_column {listed: false, values: [float, complex], tuned: [float],
                     outputs: {values: {result: value, finish: a.best}}}, *argmin]
    name: column_argmin
    description: As argmin, but the value of a list of NaNs is NaN.

  - <<: [*of_column, *argmax]
    name: column_argmax
    description: As argmax, but the value of a list of NaNs is NaN.
