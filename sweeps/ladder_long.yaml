description: Plain MAPPO on five rungs at ten times the budget, with the standard step size and a smaller one.
tasks: [shell_game, sally_anne, tell_who_missed, plant_a_belief, ice_cream_van]
baselines: [no_belief]
seeds: 1
compile: false
vary:
  frames: [2_000_000]
  ppo.learning_rate: [0.005, 0.02]
