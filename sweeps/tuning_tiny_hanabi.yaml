description: Plain MAPPO's search for the settings that every baseline shares on tiny_hanabi.
tasks: [tiny_hanabi]
baselines: [no_belief]
seeds: 4
compile: false
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.learning_rate: [0.005, 0.015]
    ppo.entropy: [0.1, 0.3, 0.9]
