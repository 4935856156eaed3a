description: Hanabi, poker and play with strangers, with and without beliefs and other-play.
tasks: [tiny_hanabi, cat_or_dog, kuhn_poker, leduc_poker, hanabi]
baselines:
  - no_belief
  - first_order
  - base: other_play
    tasks: [cat_or_dog, hanabi]
seeds: 5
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
    baseline: other_play
    against: no_belief
    question: Does other-play help?
