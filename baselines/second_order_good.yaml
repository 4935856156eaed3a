description: "Table 1, row 3: the good team also earns the second-order reward."
good: second_order
adversary: first_order
