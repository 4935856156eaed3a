description: Plain MAPPO's search for the settings that every baseline shares on leduc_poker.
tasks: [leduc_poker]
baselines: [no_belief]
seeds: 1
compile: false
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.learning_rate: [0.003, 0.008]
    ppo.entropy: [0.1, 0.2, 0.3]
