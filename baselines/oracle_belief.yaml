description: "Diagnostic: the actor reads the ground truth in place of its beliefs."
method: oracle_belief
base: first_order
diagnostic: true
control: true
