description: The paper's second_order_good, but the actor also reads B.
base: second_order_good
good:
  method: second_order
  options: {actor_reads_second_order: true}
