description: >-
  The search behind the residual weight. The winner has the least leak among the weights whose score is
  within 0.05 of the best, since the score alone would switch the penalty off.
tasks: [physical_deception]
baselines: [first_order]
seeds: 3
evaluation:
  points: 0
search:
  grid:
    method.residual_weight: [0, 0.003, 0.01, 0.03, 0.1]
