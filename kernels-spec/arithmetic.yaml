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
