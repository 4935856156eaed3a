"""A rule-based Hanabi player, which uses only what the player whose turn it is can see.

Its one convention is that a hint tells the next player to play the newest card that it touches. With every
token in hand nobody may discard, so a rank that is named then means only what it says.
"""

import torch
from torch import Tensor

from tom_bench.envs.actions import one_hot
from tom_bench.envs.hanabi.rules import HanabiRules


def _candidates(game: HanabiRules, seat: Tensor) -> Tensor:
    """[batch, hand, colours * ranks] booleans: what each of the seat's cards may be, given those in view."""
    options = game.options
    colours, ranks, _ = game.of_seat(game.knowledge, seat).split([options.colours, options.ranks, 2], -1)
    others = ~one_hot(seat, options.players).bool()
    in_view = (one_hot(game.hands, game.discards.shape[1]).sum(2) * others.unsqueeze(2)).sum(1)
    unseen = game.unspent() - in_view
    return (colours.unsqueeze(3) & ranks.unsqueeze(2)).flatten(2) & (unseen > 0).unsqueeze(1)


def _newest(flags: Tensor) -> Tensor:
    """[batch, hand, ...] booleans, of which only the last that is true in each hand remains so."""
    return flags & (flags.flip(1).cumsum(1).flip(1) == 1)


def rule_based_move(game: HanabiRules) -> Tensor:
    """[batch]: the legal move that comes first in the order of preference below."""
    options, seat = game.options, game.turn()
    candidates = _candidates(game, seat)
    fitting = game.playable(game.indices(candidates.shape[2]).repeat(len(seat), 1)).unsqueeze(1)
    surely_fits, may_fit = ~(candidates & ~fitting).any(2), (candidates & fitting).any(2)
    useless = ~(candidates & ~game.on_stacks().unsqueeze(1)).any(2)
    unhinted = ~game.of_seat(game.knowledge, seat)[..., -2:].any(2)

    ahead, face = game.hint_in(game.move)
    forced = (face >= options.colours) & (game.hints == options.hints - 1)
    told_to_play = _newest(game.touched) & ((ahead == 1) & ~forced).unsqueeze(1) & may_fit

    theirs = game.of_seat(game.hands, seat + 1)
    faces, fits = game.faces(theirs), game.playable(theirs).unsqueeze(2)
    is_rank = game.indices(faces.shape[2]) >= options.colours
    only_informs = is_rank & (game.hints == options.hints).unsqueeze(1)
    asks_for_play = (_newest(faces) & fits).any(1) & ~only_informs
    news = faces & ~game.of_seat(game.knowledge, seat + 1)[..., -1:]
    informs = only_informs * (1 + news.any(1) + (news & fits).any(1).long())
    colour_hints, rank_hints = (7 * asks_for_play + informs).split([options.colours, options.ranks], 1)

    # Only the next player is ever given a hint. Of equal moves the first is taken, so old cards go first.
    preference = game.stacks.new_zeros(len(seat), game.actions)
    preference[:, : options.hand] = 4 + torch.where(useless, 2, unhinted.long())
    preference[:, options.hand : game.first_hint] = torch.maximum(9 * told_to_play, 8 * surely_fits)
    preference[:, game.first_hint : game.first_hint + options.colours] = colour_hints
    preference[:, game.first_rank_hint : game.first_rank_hint + options.ranks] = rank_hints
    allowed = game.of_seat(torch.stack([game.allowed(agent) for agent in game.world.agents], 1), seat)
    return torch.where(allowed, preference, -1).argmax(1)
