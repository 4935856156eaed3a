description: Tasks that tell one order of theory of mind from the next, with every baseline at equal settings.
tasks: [shell_game, sally_anne, food_truck, tell_who_missed, plant_a_belief, ice_cream_van]
baselines:
  - no_belief
  - auxiliary_control
  - first_order
  - second_order_good
  - constant_reward_good
  - second_order_read
  - nested_beliefs_1
  - nested_beliefs_2
  - nested_beliefs_3
seeds: 5
# These runs are so short that compiling them would take longer than it saves.
compile: false
comparisons:
  - team: good
    baseline: nested_beliefs_1
    against: no_belief
    question: Do beliefs about the world help?
  - team: good
    baseline: nested_beliefs_2
    against: nested_beliefs_1
    question: Do beliefs of order 2 add to those of order 1?
  - team: good
    baseline: nested_beliefs_3
    against: nested_beliefs_2
    question: Do beliefs of order 3 add to those of order 2?
  - team: good
    baseline: nested_beliefs_2
    against: no_belief
    question: Do beliefs up to order 2 help?
  - team: good
    baseline: nested_beliefs_3
    against: auxiliary_control
    question: Are nested beliefs more than a second network with a supervised loss?
  - team: good
    baseline: second_order_good
    against: first_order
    question: Does the paper's second-order reward help?
  - team: good
    baseline: second_order_good
    against: constant_reward_good
    question: Is that reward more than a constant?
  - team: good
    baseline: second_order_read
    against: second_order_good
    question: Does it help the paper's actor to read its prediction B?
