"""A picture of Hanabi's table."""

from tom_bench.envs.canvas import AMBER, BLUE, GREEN, GREY, INK, RED, Canvas
from tom_bench.envs.hanabi.rules import NO_CARD, HanabiRules

COLOURS = "RYGWB"
_PAINTS = RED, AMBER, GREEN, GREY, BLUE


def draw_table(game: HanabiRules, canvas: Canvas) -> None:
    """The stacks, then a row for each hand, with what hints have named beneath each card."""
    options = game.options

    def card(column: int, row: int, colour: int, height: int) -> tuple[float, float]:
        at = 0.34 * (column + 1), -0.58 * row
        canvas.box(at, 0.26, 0.34, _PAINTS[colour], filled=False)
        canvas.text(at, f"{COLOURS[colour]}{height}", _PAINTS[colour])
        return at

    canvas.text((-0.15, 0.0), "stacks", GREY)
    for colour, height in enumerate(game.stacks[0].tolist()):
        card(colour, 0, colour, height)
    for seat, agent in enumerate(game.world.agents):
        canvas.text((-0.15, -0.58 * (seat + 1)), agent.name, INK if seat == game.turn()[0] else GREY)
        for slot, held in enumerate(game.hands[0, seat].tolist()):
            if held != NO_CARD:
                colour, rank = divmod(held, options.ranks)
                knows_colour, knows_rank = game.knowledge[0, seat, slot, -2:]
                told = f"{COLOURS[colour] if knows_colour else '?'}{rank + 1 if knows_rank else '?'}"
                canvas.text(card(slot, seat + 1, colour, rank + 1), told, GREY, above=-0.26)
    counts = {"score": game.score(), "hints": game.hints, "lives": game.lives, "deck": game.cards_left()}
    words = ", ".join(f"{name} {int(count[0])}" for name, count in counts.items())
    canvas.text((0.17 * max(options.colours, options.hand), 0.35), words)
    canvas.caption = _latest_move(game) if game.t[0] > 0 else "the cards are dealt"


def _latest_move(game: HanabiRules) -> str:
    options, move, mover = game.options, int(game.move[0]), int(game.mover[0])
    names = [agent.name for agent in game.world.agents]
    if move < game.first_hint:
        colour, rank = divmod(int(game.revealed[0]), options.ranks)
        return f"{names[mover]} {'discards' if move < options.hand else 'plays'} {COLOURS[colour]}{rank + 1}"
    ahead, face = (int(each[0]) for each in game.hint_in(game.move))
    named = f"colour {COLOURS[face]}" if face < options.colours else f"rank {face - options.colours + 1}"
    return f"{names[mover]} hints {named} to {names[(mover + ahead) % options.players]}"
