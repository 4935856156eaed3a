description: The winner of tuning_covert_message on new tuning seeds, with two values of GAE's λ.
tasks: [covert_message]
baselines: [no_belief]
seeds: [1002, 1003, 1004, 1005]
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.entropy: [0.17]
    ppo.clip: [0.1]
    ppo.gae_lambda: [0.8432, 1.0]
