description: "Table 1, row 1: plain MAPPO for both teams."
good: plain
adversary: plain
