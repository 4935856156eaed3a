description: The paper's task with every control and rival method.
tasks: [physical_deception]
baselines:
  - no_belief
  - first_order
  - second_order_good
  - second_order_adversary
  - constant_reward
  - shuffled_reward
  - egocentric_reward
  - oracle_belief
  - bottleneck
  - free_residual
  - whitened_residual
  - social_influence
  - belief_shaping
seeds: 10
comparisons:
  - team: good
    baseline: first_order
    against: no_belief
    question: Do first-order beliefs help the good team?
  - team: adversary
    baseline: first_order
    against: no_belief
    question: Do first-order beliefs help the adversary?
  - team: good
    baseline: second_order_good
    against: first_order
    question: Does the second-order reward help the good team?
  - team: adversary
    baseline: second_order_adversary
    against: first_order
    question: Does the second-order reward help the adversary?
  - team: good
    baseline: second_order_good
    against: constant_reward_good
    question: Is the second-order reward more than a cost of living for the good team?
  - team: adversary
    baseline: second_order_adversary
    against: constant_reward_adversary
    question: Is the second-order reward more than a cost of living for the adversary?
  - team: good
    baseline: second_order_good
    against: shuffled_reward_good
    question: Is the second-order reward more than noise for the good team?
  - team: adversary
    baseline: second_order_adversary
    against: shuffled_reward_adversary
    question: Is the second-order reward more than noise for the adversary?
  - team: good
    baseline: second_order_good
    against: egocentric_reward_good
    question: Does modelling the others matter to the good team?
  - team: adversary
    baseline: second_order_adversary
    against: egocentric_reward_adversary
    question: Does modelling the others matter to the adversary?
  - team: good
    baseline: bottleneck_good
    against: first_order
    question: Does the good team do better without the residual?
  - team: adversary
    baseline: bottleneck_adversary
    against: first_order
    question: Does the adversary do better without the residual?
  - team: good
    baseline: free_residual_good
    against: first_order
    question: Does the good team do better without the information penalty?
  - team: adversary
    baseline: free_residual_adversary
    against: first_order
    question: Does the adversary do better without the information penalty?
  - team: good
    baseline: whitened_residual_good
    against: first_order
    question: Does whitening serve the good team better than the information penalty?
  - team: adversary
    baseline: whitened_residual_adversary
    against: first_order
    question: Does whitening serve the adversary better than the information penalty?
  - team: good
    baseline: social_influence_good
    against: first_order
    question: Does a reward for influence help the good team?
  - team: adversary
    baseline: social_influence_adversary
    against: first_order
    question: Does a reward for influence help the adversary?
  - team: good
    baseline: belief_shaping_good
    against: first_order
    question: Does a reward for shaping beliefs help the good team?
  - team: adversary
    baseline: belief_shaping_adversary
    against: first_order
    question: Does a reward for shaping beliefs help the adversary?
