description: "Table 1, row 4: the adversary also earns the second-order reward."
good: first_order
adversary:
  method: second_order
  options: {intrinsic_weight: 1.2}
# The winner of the sweep `tuning`.
ppo:
  learning_rate: 0.006279
  entropy: 0.03462
  clip: 0.1837
  gae_lambda: 0.8033
