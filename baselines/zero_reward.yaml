description: "Control: the second-order baseline's tuned settings, without its reward."
method: first_order
base: second_order
control: true
