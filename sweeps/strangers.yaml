description: Play with strangers in cat_or_dog, on enough seeds to show how they split between codes.
tasks: [cat_or_dog]
baselines: [no_belief, first_order, other_play]
seeds: 20
compile: false
comparisons:
  - team: good
    baseline: first_order
    against: no_belief
    question: Do first-order beliefs help the good team?
  - team: good
    baseline: other_play
    against: no_belief
    question: Does other-play help?
