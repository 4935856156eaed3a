description: The actor reads supervised beliefs about the world and about others' beliefs.
good:
  method: nested_beliefs
  options: {order: 2}
adversary:
  method: nested_beliefs
  options: {order: 2}
