description: Plain MAPPO in which each agent trains under its own relabelling of the task (Hu et al., 2020).
good: other_play
adversary: other_play
