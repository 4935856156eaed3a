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
