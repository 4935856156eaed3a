description: Agents learn to decode the others' observations and actions (Papoudakis et al., 2021).
base: no_belief
good: liam
adversary: liam
