description: Plain MAPPO's search for the settings that every baseline shares on cat_or_dog.
tasks: [cat_or_dog]
baselines: [no_belief]
seeds: 4
compile: false
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.learning_rate: [0.003, 0.01]
    ppo.entropy: [0.1, 0.3, 0.9]
# The later rounds add these keys to the command, each with a results folder of its own.
#   'baselines=[no_belief,other_play]' 'search.grid={ppo.entropy: [0.45, 0.65], ppo.learning_rate: [0.01, 0.03]}'
#   'baselines=[no_belief,other_play]' 'search.grid={ppo.entropy: [0.45, 0.55], ppo.learning_rate: [0.02]}' seeds=12
