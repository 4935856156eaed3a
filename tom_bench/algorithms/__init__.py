"""How a team learns from its frames: the contract, PPO and PQN."""
