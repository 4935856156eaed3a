description: The paper's four baselines on a small budget, to see everything work.
tasks: [physical_deception]
baselines: [no_belief, first_order, second_order_good, second_order_adversary]
seeds: 2
frames: 400_000
# Both teams learn from every frame, which suits a budget of only a few turns.
schedule: simultaneous
compile: false
evaluation:
  points: 8
  final_episodes: 1024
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
