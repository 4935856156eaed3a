description: Plain MAPPO's search for the settings that every baseline shares on false_belief.
tasks: [false_belief]
baselines: [no_belief]
seeds: 1
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.learning_rate: [0.005]
    ppo.entropy: [0.02374, 0.1, 0.3]
