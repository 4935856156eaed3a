description: The actor reads supervised beliefs about the world.
good:
  method: nested_beliefs
  options: {order: 1}
adversary:
  method: nested_beliefs
  options: {order: 1}
