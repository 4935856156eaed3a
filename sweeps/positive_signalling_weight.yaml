description: A search for positive_signalling's weight, at the task's PPO settings and an eighth of its budget.
tasks: [reference_game]
baselines: [positive_signalling]
seeds: 2
frames: 500_000
compile: false
evaluation:
  points: 0
  final_episodes: 1024
search:
  grid:
    method.signalling_weight: [0.03, 0.2]
