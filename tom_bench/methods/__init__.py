"""What a team adds to MAPPO: modules, losses and an intrinsic reward."""

from tom_bench.methods.auxiliary_control import AuxiliaryControl
from tom_bench.methods.base import Method, Plain
from tom_bench.methods.belief_repair import BeliefRepair
from tom_bench.methods.controls import ConstantReward, EgocentricReward, OracleBelief, ShuffledReward
from tom_bench.methods.first_order import Bottleneck, FirstOrder, FreeResidual
from tom_bench.methods.hide_intent import HideIntent
from tom_bench.methods.liam import Liam
from tom_bench.methods.nested_beliefs import NestedBeliefs
from tom_bench.methods.other_play import OtherPlay
from tom_bench.methods.positive_signalling import PositiveSignalling
from tom_bench.methods.second_order import SecondOrder
from tom_bench.methods.social_influence import SocialInfluence
from tom_bench.methods.whitening import WhitenedResidual

BUILT_IN: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Plain,
        FirstOrder,
        SecondOrder,
        ConstantReward,
        ShuffledReward,
        EgocentricReward,
        OracleBelief,
        Bottleneck,
        FreeResidual,
        WhitenedResidual,
        SocialInfluence,
        NestedBeliefs,
        AuxiliaryControl,
        BeliefRepair,
        HideIntent,
        PositiveSignalling,
        Liam,
        OtherPlay,
    )
}
