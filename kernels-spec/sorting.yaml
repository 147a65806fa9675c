# Order within each list. These are algorithms that the engines have themselves, so an entry states
# only what a caller passes and gets. src/core/ordering.cpp reads the parameters by these names.
format: 2
reductions:
  - &sort
    name: sort
    description: Each list's values in order, with missing ones last.
    algorithm: sort
    values: [real]
    result: value
    nan: [last, first]
    parameters:
      descending: {type: bool, default: false, description: Whether the largest value goes first.}

  - <<: *sort
    name: argsort
    description: The positions of each list's values in order, with ties in their own order.
    algorithm: argsort
    result: position

  - name: top_k
    description: The positions of each list's k largest values, best first, and -1 where it runs out.
    algorithm: top_k
    values: [real]
    result: position
    parameters:
      k: {type: int64, description: How many results each list has.}
      largest: {type: bool, default: true, description: False takes the smallest values.}
    outputs: {values: value}
    empty_is_null: true

  - &median
    name: median
    description: The median of each list.
    algorithm: quantile
    values: [real]
    result: float64
    nan: [skip, propagate]
    empty_is_null: true

  - <<: *median
    name: quantile
    description: Each list's quantile q, or several, interpolated linearly between its values.
    parameters: {q: {type: float64, description: "A number from 0 to 1, or a sequence of them."}}

  # For times, which a float64 would round. It is no part of the public interface.
  - name: rounded_quantile
    description: Each list's quantile q, or else its median, as the nearest integer.
    algorithm: quantile
    listed: false
    values: [int64]
    result: value
    parameters: {q: {type: float64, default: 0.5}}
    empty_is_null: true

  - name: n_unique
    description: The number of different values in each list, with all NaNs as one.
    algorithm: unique
    values: [real]
    result: int64
