description: "Control: the second-order reward, assuming that others believe what the agent does."
method: egocentric_reward
base: second_order
control: true
