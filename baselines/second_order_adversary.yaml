description: "Table 1, row 4: the adversary also earns the second-order reward."
good: first_order
adversary: second_order
