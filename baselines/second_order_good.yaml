description: "Table 1, row 3: the good team also earns the second-order reward."
good:
  method: second_order
  options: {intrinsic_weight: 0.1908}
adversary: first_order
