description: Plain MAPPO, in which each team also meets its opponent's past weights.
base: no_belief
opponents: league
