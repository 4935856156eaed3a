description: A search for belief_repair's weight, at the task's PPO settings and a quarter of its budget.
tasks: [false_belief]
baselines: [belief_repair]
seeds: 2
frames: 1_000_000
evaluation:
  points: 0
  final_episodes: 1024
search:
  grid:
    method.repair_weight: [0.7, 2.0, 5.0]
