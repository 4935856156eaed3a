description: "Control: first-order, with any settings that a sweep gives the second-order baseline."
method: first_order
base: second_order
control: true
