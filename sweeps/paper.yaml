description: The paper's Table 1 and Figure 3.
tasks: [physical_deception]
baselines: [no_belief, first_order, second_order_good, second_order_adversary]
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
