description: IPPO and PQN on a task that needs communication, with beliefs and without.
tasks: [reference_game]
baselines:
  # The task's settings suit MAPPO. IPPO's advantages are noisier, and these did best of five on tuning seeds.
  - {base: no_belief, name: ippo_no_belief, algorithm: ippo, ppo: {learning_rate: 0.003, entropy: 0.005}}
  - {base: first_order, name: ippo_first_order, algorithm: ippo, ppo: {learning_rate: 0.003, entropy: 0.005}}
  - {base: no_belief, name: pqn_no_belief, algorithm: pqn}
  - {base: first_order, name: pqn_first_order, algorithm: pqn}
seeds: 3
comparisons:
  - team: good
    baseline: ippo_first_order
    against: ippo_no_belief
    question: Do first-order beliefs help IPPO?
  - team: good
    baseline: pqn_first_order
    against: pqn_no_belief
    question: Do first-order beliefs help PQN?
