format: 1
reductions:
  - name: bitwise_or
    description: The bits that are set in any value of each list.
    values: [integer]
    result: value
    order: any
    identity: 0
    combine: a | b
