description: The search behind the four baselines' settings, with the same 32 draws for each.
tasks: [physical_deception]
baselines: [no_belief, first_order, second_order_good, second_order_adversary]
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
    method.intrinsic_weight: {log_uniform: [0.05, 2]}
