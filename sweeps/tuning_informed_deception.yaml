description: Plain MAPPO's search for the settings that every baseline shares on informed_deception.
tasks: [informed_deception]
baselines: [no_belief]
seeds: 2
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.learning_rate: [0.003, 0.008806]
    ppo.entropy: [0.02374, 0.1, 0.3]
    ppo.gae_lambda: [0.8432, 0.95]
