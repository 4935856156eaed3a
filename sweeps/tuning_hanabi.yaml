description: Plain MAPPO's search for the settings that every baseline shares on hanabi.
tasks: [hanabi]
baselines: [no_belief]
seeds: 1
frames: 1_000_000
evaluation: {points: 5, final_episodes: 1024}
ppo: {learning_rate: 0.006, gae_lambda: 0.5, entropy: 0.05, discount: 0.9}
search:
  grid:
    ppo.entropy: [0.03, 0.1, 0.3]
    ppo.discount: [0.9, 0.99]
# The later rounds add these keys to the command, each with a results folder of its own.
#   'search.grid={ppo.learning_rate: [0.003, 0.012], ppo.gae_lambda: [0.1, 0.5, 0.8]}'
#   ppo.learning_rate=0.012 ppo.gae_lambda=0.1 'search.grid={ppo.discount: [0.7, 0.9, 0.97], ppo.entropy: [0.015, 0.05]}'
#   ppo.learning_rate=0.012 ppo.gae_lambda=0.1 'search.grid={ppo.entropy: [0.015, 0.05]}' 'seeds=[1001,1002,1003]' frames=6e5
#   ppo.learning_rate=0.012 ppo.gae_lambda=0.1 ppo.entropy=0.015 'search.grid={ppo.width: [128]}'
#   ppo.learning_rate=0.012 ppo.gae_lambda=0.1 ppo.entropy=0.015 'search.grid={ppo.epochs: [4]}'
