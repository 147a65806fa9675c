# Which reduction serves each of Awkward Array's `awkward_reduce_*` symbols.
#
#   symbol     after the prefix; @values@ and @result@ stand for dtype names
#   result     a type rule, where the reduction's default is not meant
#   forms      parents (awkward-cpp up to 52), offsets (from 54); both if absent
#   extra      the last argument: identity, power or means
#   starts     the offsets form also takes `starts`, which it ignores
#   negative_power  the reduction for powers below zero
format: 1
symbols:
  - {symbol: argmin_@values@_64, values: [integer], reduction: argmin, starts: true}
  - {symbol: argmax_@values@_64, values: [integer], reduction: argmax, starts: true}
  - {symbol: argmin_@values@_64, values: [float], reduction: awkward_argmin, starts: true}
  - {symbol: argmax_@values@_64, values: [float], reduction: awkward_argmax, starts: true}
  - {symbol: argmin_@values@_64, values: [complex], reduction: awkward_complex_argmin}
  - {symbol: argmax_@values@_64, values: [complex], reduction: awkward_complex_argmax}

  - {symbol: min_@result@_@values@_64, values: [integer, float], reduction: min, extra: identity}
  - {symbol: max_@result@_@values@_64, values: [integer, float], reduction: max, extra: identity}
  - &complex_min
    symbol: min_@result@_@values@_64
    values: [complex]
    extra: identity
    forms: [parents]
    reduction: awkward_parents_complex_min
  - &complex_max
    <<: *complex_min
    symbol: max_@result@_@values@_64
    reduction: awkward_parents_complex_max
  - {<<: *complex_min, forms: [offsets], reduction: awkward_offsets_complex_min}
  - {<<: *complex_max, forms: [offsets], reduction: awkward_offsets_complex_max}

  - {symbol: count_64, values: [uint8], reduction: count}
  - {symbol: countnonzero_@values@_64, values: [all], reduction: count_nonzero}
  - {symbol: sum_bool_@values@_64, values: [all], reduction: any}
  - {symbol: prod_bool_@values@_64, values: [all], reduction: all}

  - &sum {symbol: sum_@result@_@values@_64, values: [all], reduction: sum}
  - {<<: *sum, values: [bool, int8, int16, int32, uint8, uint16, uint32], result: narrow}
  - {<<: *sum, values: [integer, float32], result: float64, forms: [offsets]}

  - &prod {symbol: prod_@result@_@values@_64, values: [integer, float], reduction: prod}
  - {<<: *prod, values: [int8, int16, int32, uint8, uint16, uint32], result: narrow}
  - {<<: *prod, values: [complex], forms: [offsets]}
  - {<<: *prod, values: [complex], forms: [parents], reduction: awkward_parents_complex_prod}

  - &squares
    symbol: sumofsquares_float64_@values@_64
    values: [real]
    forms: [offsets]
    reduction: sum_of_squares
  - <<: *squares
    symbol: sumofpowers_float64_@values@_64
    reduction: sum_of_powers
    negative_power: awkward_sum_of_negative_powers
    extra: power
  - <<: *squares
    symbol: centered_sumofsquares_float64_@values@_64
    reduction: centered_sum_of_squares
    extra: means
