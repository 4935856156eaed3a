description: A search for the second-order reward's weight, at the task's PPO settings.
tasks: [physical_deception]
baselines: [second_order_good, second_order_adversary]
seeds: 4
evaluation:
  points: 0
  final_episodes: 2048
search:
  samples: 8
  random:
    method.intrinsic_weight: {log_uniform: [0.05, 2]}
