description: A reward for teammates' right beliefs and opponents' wrong ones.
method: belief_shaping.py
base: first_order
