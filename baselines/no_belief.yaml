description: "Table 1, row 1: plain MAPPO for both teams."
good: plain
adversary: plain
# The winner of the sweep `tuning`.
ppo:
  learning_rate: 0.008806
  entropy: 0.02374
  clip: 0.2038
  gae_lambda: 0.8432
