description: Plain MAPPO on the workload that the speed comparisons use.
tasks: [informed_deception]
baselines: [no_belief]
seeds: 4
frames: 640_000
schedule: simultaneous
# The peers' settings, in place of the task's.
ppo:
  entropy: 0.01
  clip: 0.2
  gae_lambda: 0.95
  learning_rate: 1e-3
  final_rate: 1
evaluation:
  points: 0
