"""What a task declares about the ability that it tests. A results folder keeps a copy, for its report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Controls:
    """Two baselines, by name, that the task must tell apart to count towards the overall score."""

    positive: str
    """A baseline that is known to have the ability."""
    negative: str
    """A baseline of the same size that lacks it."""
    ability: str
    """In a few words, such as "Beliefs about beliefs". Tasks that test one ability use the same words."""
    order: int = 0
    """The order of belief that the ability takes, or 0 if it is not a matter of one order."""
    strangers: bool = False
    """Whether the ability shows in play with strangers, rather than with one's own partner."""
