description: Plain MAPPO's own search on each rung of the ladder.
tasks: [shell_game, sally_anne, food_truck, tell_who_missed, plant_a_belief, ice_cream_van]
baselines: [no_belief]
seeds: 1
compile: false
evaluation: {points: 0}
search:
  grid:
    ppo.learning_rate: [0.005, 0.02, 0.04]
    ppo.entropy: [0.03, 0.1, 0.3]
    ppo.gae_lambda: [0.0, 0.8]
