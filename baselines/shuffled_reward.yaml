description: "Control: the second-order reward is permuted within the batch."
method: shuffled_reward
base: second_order
control: true
