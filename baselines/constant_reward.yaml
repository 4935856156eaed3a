description: "Control: the second-order reward is replaced by its batch mean."
method: constant_reward
base: second_order
control: true
