description: The good team is biased to signal and to listen (Eccles et al., 2019).
base: no_belief
good: positive_signalling
