description: Plain MAPPO's search for the settings that every baseline shares on kuhn_poker.
tasks: [kuhn_poker]
baselines: [no_belief]
seeds: 1
compile: false
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.learning_rate: [0.001, 0.002, 0.006]
    ppo.entropy: [0.1, 0.2, 0.3]
