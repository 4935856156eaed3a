description: "Table 1, row 4: the adversary also earns the second-order reward."
good: first_order
adversary:
  method: second_order
  options: {intrinsic_weight: 1.2}
