description: The paper's four baselines on the six particle and signalling tasks, with each task's controls.
tasks:
  - physical_deception
  - informed_deception
  - reference_game
  - covert_message
  - false_belief
  - symmetric_tom
baselines:
  - no_belief
  - first_order
  - second_order_good
  - second_order_adversary
  - {base: hide_intent, tasks: [informed_deception]}
  - {base: positive_signalling, tasks: [covert_message]}
  - {base: nested_beliefs, tasks: [false_belief]}
  - {base: belief_repair, tasks: [false_belief]}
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
    baseline: hide_intent
    against: no_belief
    question: Does hiding its intent help the good team?
  - team: good
    baseline: positive_signalling
    against: no_belief
    question: Does a bias to signal and to listen help the good team?
  - team: good
    baseline: belief_repair
    against: nested_beliefs
    question: Does correcting a teammate's false belief help the good team?
