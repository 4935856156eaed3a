description: A reward for influencing the others' next actions (Jaques et al., 2019).
method: social_influence
base: first_order
