description: "Control: the residual carries no information penalty."
method: free_residual
base: first_order
control: true
