description: The actor reads supervised beliefs up to method.order.
good: nested_beliefs
adversary: nested_beliefs
