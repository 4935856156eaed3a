description: Plain MAPPO's search for the settings that every baseline shares on kuhn_poker.
tasks: [kuhn_poker]
baselines: [no_belief]
seeds: 1
frames: 1_500_000
compile: false
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.learning_rate: [0.001, 0.002, 0.006]
    ppo.entropy: [0.1, 0.2, 0.3]
# The later rounds add these keys to the command, each with a results folder of its own.
#   'search.grid={ppo.learning_rate: [0.0005, 0.001], ppo.entropy: [0.3, 0.4, 0.5]}' seeds=2
#   'search.grid={ppo.learning_rate: [0.001], ppo.entropy: [0.3]}' 'seeds=[1002,1003,1004,1005]', and then also frames=3e6
