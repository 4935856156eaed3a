description: Plain MAPPO's search for the settings that every baseline shares on covert_message.
tasks: [covert_message]
baselines: [no_belief]
seeds: 2
ppo: {gae_lambda: 0.8432}
evaluation: {points: 0, final_episodes: 2048}
search:
  grid:
    ppo.entropy: [0.12, 0.17, 0.22]
    ppo.clip: [0.06, 0.1]
