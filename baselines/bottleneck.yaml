description: The actor reads beliefs alone, with no residual (Koh et al., 2020).
method: bottleneck
base: first_order
