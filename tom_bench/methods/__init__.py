"""What a team adds to MAPPO: modules, losses and an intrinsic reward."""
