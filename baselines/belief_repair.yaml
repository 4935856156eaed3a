description: Nested beliefs, and the good team learns to correct a teammate's false belief.
base: nested_beliefs
good: belief_repair
