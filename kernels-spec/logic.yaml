format: 2
reductions:
  - name: any
    description: Whether any value of each list is nonzero.
    values: [all]
    tuned: [bool, int32, float32]
    result: bool
    order: any
    identity: 0
    combine: a | b

  - name: all
    description: Whether every value of each list is nonzero.
    values: [all]
    tuned: [bool, int32, float32]
    result: bool
    order: any
    identity: 1
    combine: a & b

  - name: count
    description: How many values each list has.
    values: [all]
    tuned: [bool, int32, float32]
    result: int64
    order: any
    identity: 0
    load: 1
    combine: a + b

  - name: count_nonzero
    description: How many nonzero values each list has.
    values: [all]
    tuned: [bool, int32, float32]
    result: int64
    order: any
    identity: 0
    load: bool(x)
    combine: a + b
