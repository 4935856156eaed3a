description: The paper's four baselines on a small budget, and one rung of the ladder. `make run` runs this.
tasks: [physical_deception, sally_anne]
baselines:
  - no_belief
  - {base: first_order, tasks: [physical_deception]}
  - {base: second_order_good, tasks: [physical_deception]}
  - {base: second_order_adversary, tasks: [physical_deception]}
  # This is the rung's positive control.
  - {base: nested_beliefs_2, tasks: [sally_anne]}
# No verdict is decided with fewer.
seeds: 4
# This is the rung's whole budget, and a small part of that of the paper's task.
frames: 200_000
compile: false
comparisons:
  - team: good
    baseline: nested_beliefs_2
    against: no_belief
    question: Do beliefs about beliefs help?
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
