"""Other-play (Hu, Lerer, Peysakhovich and Foerster, 2020).

Self-play maximises J(π¹, π²), and so may settle on any one of several codes that the task's symmetries make
equally good. Other-play maximises the mean of J(π¹, φ(π²)) over the symmetries φ, where φ(π) sees the task
relabelled by φ and has its actions translated back. A code that rests on labels is then worth only what it
earns with a stranger.
"""

from tom_bench.methods.base import Method


class OtherPlay(Method):
    name = "other_play"
    description = "In training, each agent plays its own relabelling of the task (Hu et al., 2020)"
    relabels = True
