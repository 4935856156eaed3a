description: The search behind the PPO settings that every baseline shares. It tunes plain MAPPO alone.
tasks: [physical_deception]
baselines: [no_belief]
seeds: 4
evaluation:
  points: 0
  final_episodes: 2048
search:
  samples: 32
  random:
    ppo.learning_rate: {log_uniform: [5e-4, 1e-2]}
    ppo.entropy: {log_uniform: [2e-3, 5e-2]}
    ppo.clip: {uniform: [0.1, 0.3]}
    ppo.gae_lambda: {uniform: [0.8, 1]}
