description: Whitening decorrelates the beliefs and the residual (Chen et al., 2020).
method: whitened_residual
base: first_order
