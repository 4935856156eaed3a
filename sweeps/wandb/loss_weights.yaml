# A W&B sweep. Start it with `tom-bench sweep loss_weights`, or with `wandb sweep` and `wandb agent`.
name: loss_weights
description: The intrinsic reward's weight and the loss weights, for the two second-order baselines.
program: tom-bench
command: ["${env}", tom-bench, trial, "${args_json}"]
method: bayes
metric: {name: score, goal: maximize}
run_cap: 30
parameters:
  tasks: {value: [physical_deception]}
  baselines: {value: [second_order_good, second_order_adversary]}
  seeds: {value: 4}
  # λ of Eq. 9, then β and γ of Eq. 6.
  method.intrinsic_weight: {distribution: log_uniform_values, min: 0.01, max: 4.0}
  method.belief_weight: {distribution: log_uniform_values, min: 0.1, max: 10.0}
  # Return alone favours a weak penalty, so read TEAM/probe/leak beside the score.
  method.residual_weight: {distribution: log_uniform_values, min: 0.001, max: 0.1}
