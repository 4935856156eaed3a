"""The keys of a team's TensorDict. Shapes follow the batch, which in training is [runs, time, envs]."""

OBSERVATION = "observation"  # [agents, size]: x
IS_INIT = "is_init"  # [agents, 1], or [1, 1]: the episode's first step
TRUTH = "truth"  # [1, beliefs]: b' of Eq. 1
CRITIC_STATE = "critic_state"  # [size]
LEGAL = "legal"  # [agents, actions]: booleans; absent if every action is always allowed

BELIEF_LOGITS = "belief_logits"  # [agents, beliefs]: the only output through which the belief network learns
BELIEF = "belief"  # [agents, beliefs]: b, detached
RESIDUAL = "residual"  # [agents, size]: z
SECOND_ORDER_LOGITS = "second_order_logits"  # [agents, K * beliefs]
SECOND_ORDER = "second_order"  # [agents, K * beliefs]: B of Eq. 7, row after row
ALL_BELIEFS = "all_beliefs"  # [1, K * beliefs]: what the K agents really believe

LOGITS = "logits"  # [agents, size]: the parameters of the action distribution
ACTION = "action"  # [agents], or [agents, size] if continuous
LOG_PROB = "action_log_prob"  # [agents]
ACTION_VALUE = "action_value"  # [agents, size]: under pqn, the value of each choice
LEARNS = "learns"  # [agents]: false for a seat that a partner played; absent without partners
REWARD = "reward"  # [agents]: the task's
DONE = "done"  # []: the episode ended with this step
TERMINATED = "terminated"  # []: and by the task's rules, so nothing follows
NEXT_CRITIC_STATE = "next_critic_state"  # [size]: after the step and before any restart

VALUE = "state_value"  # [agents, 1]
VALUE_TARGET = "value_target"  # [agents, 1]
ADVANTAGE = "advantage"  # [agents, 1]

RESERVED = {OBSERVATION, IS_INIT, TRUTH, CRITIC_STATE, LEGAL, LOGITS, ACTION, LOG_PROB, ACTION_VALUE, LEARNS}
RESERVED |= {REWARD, DONE, TERMINATED, NEXT_CRITIC_STATE, VALUE, VALUE_TARGET, ADVANTAGE, "next"}
"""The keys that the task and the algorithms write, which a method may not."""


def minds(order: int) -> str:
    """[1, chains * beliefs]: the exact beliefs of the task's characters, for `layout.minds[order]`'s chains.

    They are labels, like `TRUTH`. Order 2 is what a character thinks, and 3 what it thinks another thinks.
    """
    return f"minds_{order}"


def is_label(key: object) -> bool:
    """Whether this is the truth or a mind, which only a diagnostic's policy may read."""
    return key == TRUTH or str(key).startswith("minds_")


def memory(output: str) -> str:
    """[agents, size]: the memory of the network that writes `output`. Its successor is under "next"."""
    return f"{output}_memory"
