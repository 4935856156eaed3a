description: Plain MAPPO's search of larger entropy weights on physical_deception.
tasks: [physical_deception]
baselines: [no_belief]
seeds: 1
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.entropy: [0.02374, 0.1, 0.3]
