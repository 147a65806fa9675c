format: 2
reductions:
  - name: sum
    description: The sum of each list.
    values: [all]
    tuned: [bool, uint8, int16, int32, int64, float]
    result: wide
    other_results: [float64, narrow]
    order: lanes
    integer_order: any
    identity: 0
    combine: a + b

  # Lanes would turn 2, 0.5, 2, 0.5, ... into inf times 0.
  - name: prod
    description: The product of each list.
    values: [all]
    tuned: [int32, int64, float]
    result: wide
    other_results: [float64, narrow]
    order: sequential
    integer_order: any
    identity: 1
    combine: a * b
    # Dividing the product by a value fails for a zero, so zeros are counted and left out of it.
    derivative:
      passes:
        - order: sequential
          accumulator: {product: float64, zeros: float64}
          identity: {product: 1, zeros: 0}
          load: {product: "x == 0 ? 1 : float64(x)", zeros: x == 0}
          combine: {product: a.product * b.product, zeros: a.zeros + b.zeros}
          gives: {product: a.product, zeros: a.zeros}
      by:
        x: "zeros > float64(x == 0) ? 0 : float64(gradient) * product / (x == 0 ? 1 : float64(x))"
