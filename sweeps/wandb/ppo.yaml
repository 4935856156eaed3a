# A W&B sweep. Start it with `tom-bench sweep ppo`, or with `wandb sweep` and `wandb agent`.
name: ppo
description: PPO's settings for a task, scored on plain MAPPO so that tuning favours no other baseline.
program: tom-bench
command: ["${env}", tom-bench, trial, "${args_json}"]
method: bayes
metric: {name: score, goal: maximize}
run_cap: 30
parameters:
  tasks: {value: [physical_deception]}
  baselines: {value: [no_belief]}
  seeds: {value: 4}
  # These are all floats, so every trial trains networks of the same shape.
  ppo.learning_rate: {distribution: log_uniform_values, min: 0.0003, max: 0.01}
  ppo.entropy: {distribution: log_uniform_values, min: 0.001, max: 0.3}
  ppo.clip: {distribution: uniform, min: 0.1, max: 0.4}
  ppo.discount: {distribution: uniform, min: 0.9, max: 0.999}
  ppo.gae_lambda: {distribution: uniform, min: 0.8, max: 1.0}
