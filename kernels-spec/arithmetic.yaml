format: 1
reductions:
  - name: sum
    description: The sum of each list.
    values: [all]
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
    result: wide
    other_results: [float64, narrow]
    order: sequential
    integer_order: any
    identity: 1
    combine: a * b
