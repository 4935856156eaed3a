description: Plain MAPPO's search of larger entropy weights on reference_game.
tasks: [reference_game]
baselines: [no_belief]
seeds: 1
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.entropy: [0.02374, 0.1, 0.3]
