description: "Table 1, row 2: both teams hold first-order beliefs."
good: first_order
adversary: first_order
# The winner of the sweep `tuning`.
ppo:
  learning_rate: 0.008806
  entropy: 0.02374
  clip: 0.2038
  gae_lambda: 0.8432
