description: The sweep `ladder_long` for food_truck, whose budget is twice that of the other rungs.
tasks: [food_truck]
baselines: [no_belief]
seeds: 1
compile: false
vary:
  frames: [4_000_000]
  ppo.learning_rate: [0.005, 0.02]
