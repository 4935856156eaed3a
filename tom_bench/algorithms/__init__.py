"""How a team learns from its frames: the contract, the policy, PPO and PQN."""

from tom_bench.algorithms.base import Algorithm
from tom_bench.algorithms.ppo import IPPO, MAPPO
from tom_bench.algorithms.pqn import PQN

BUILT_IN: dict[str, type[Algorithm]] = {algorithm.name: algorithm for algorithm in (MAPPO, IPPO, PQN)}
