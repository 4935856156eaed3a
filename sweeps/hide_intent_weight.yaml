description: A search for hide_intent's weight, at the task's PPO settings.
tasks: [informed_deception]
baselines: [hide_intent]
seeds: 2
evaluation:
  points: 0
  final_episodes: 1024
search:
  grid:
    method.information_weight: [1.0, 3.0]
