description: The actor reads supervised beliefs up to what one character thinks that another believes.
good:
  method: nested_beliefs
  options: {order: 3}
adversary:
  method: nested_beliefs
  options: {order: 3}
