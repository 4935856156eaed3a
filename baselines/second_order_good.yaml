description: "Table 1, row 3: the good team also earns the second-order reward."
good:
  method: second_order
  options: {intrinsic_weight: 0.1908}
adversary: first_order
# The winner of the sweep `tuning`.
ppo:
  learning_rate: 0.009244
  entropy: 0.03304
  clip: 0.2822
  gae_lambda: 0.9516
