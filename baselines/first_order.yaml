description: "Table 1, row 2: both teams hold first-order beliefs."
good: first_order
adversary: first_order
