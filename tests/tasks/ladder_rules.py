"""The ladder's rules in plain Python. Each class sees only the observations and actions of one episode.

Where the tasks keep running registers and closed formulas, these search the history and enumerate.
"""

import math
from collections import Counter
from functools import cache
from itertools import combinations, permutations, product


def ones(values):
    return [index for index, value in enumerate(values) if value]


@cache
def looks(steps, chance):
    """Every pattern of looks over `steps` steps, with its probability. Everyone looks on the first."""
    return [
        ((True, *rest), math.prod(chance if look else 1 - chance for look in rest))
        for rest in product((True, False), repeat=steps - 1)
    ]


@cache
def last_looks(steps, chance):
    found = Counter()
    for pattern, probability in looks(steps, chance):
        found[ones(pattern)[-1]] += probability
    return found


def blind_belief(path, chance):
    """The probability of each belief, in someone who may have looked at any step of `path`."""
    found = Counter()
    for step, probability in last_looks(len(path), chance).items():
        found[path[step]] += probability
    return found


class ShellGame:
    def __init__(self, task, seen, actions):
        self.cups, self.actions = task.level.cups, actions
        self.start = ones(seen[0][: self.cups])[0]
        self.swaps = [ones(view[self.cups : 2 * self.cups]) for view in seen[1:]]

    def truth(self, step):
        cups = [cup == self.start for cup in range(self.cups)]
        for first, second in self.swaps[:step]:
            cups[first], cups[second] = cups[second], cups[first]
        return ones(cups)

    def minds(self, step):
        return {}

    def earned(self):
        return self.actions[-1] == self.truth(len(self.swaps))[0]

    def best(self):
        return 1

    def blind_values(self):
        chances, pairs = {self.start: 1.0}, list(combinations(range(self.cups), 2))
        for _ in self.swaps:
            after = Counter()
            for (cup, chance), (first, second) in product(chances.items(), pairs):
                after[{first: second, second: first}.get(cup, cup)] += chance / len(pairs)
            chances = after
        return chances

    def plan(self):
        return self.actions[-1]


class SallyAnne:
    chance = 1 / 3

    def __init__(self, task, seen, actions):
        self.count, self.cups, self.actions = task.level.witnesses, task.level.cups, actions
        self.names, self.chance = task.names, self.chance / (1 + task.options.held_out)
        self.path = [ones(view[: self.cups])[0] for view in seen]
        self.present = [set(ones(view[self.cups : self.cups + self.count])) for view in seen]
        self.asked = [index % self.count for index in ones(seen[-1][self.cups + self.count :])]

    def last_together(self, witnesses, step=-1):
        return max(t for t in range(step % len(self.path) + 1) if set(witnesses) <= self.present[t])

    def belief(self, witnesses, step=-1):
        return self.path[self.last_together(witnesses, step)]

    def truth(self, step):
        return [self.path[step]]

    def minds(self, step):
        return {(name,): [self.belief([index], step)] for index, name in enumerate(self.names)}

    def earned(self):
        return self.actions[-1] == self.belief(self.asked)

    def best(self):
        return 1

    def blind_values(self):
        return blind_belief(self.path[:-1], self.chance)

    def plan(self):
        return self.actions[-1]


@cache
def last_meetings(steps, chance):
    """By two witnesses' last visits: the weight of each step as that of their last meeting."""
    # Histories are merged as they grow, by the two last visits and the last meeting.
    histories, either = Counter({(0, 0, 0): 1.0}), [(True, chance), (False, 1 - chance)]
    for step in range(1, steps):
        longer = Counter()
        for ((one, two, met), weight), (first, p), (second, q) in product(histories.items(), either, either):
            now = step if first else one, step if second else two, step if first and second else met
            longer[now] += weight * p * q
        histories = longer
    found = {}
    for (one, two, met), weight in histories.items():
        found.setdefault((one, two), Counter())[met] += weight
    return found


class IceCreamVan(SallyAnne):
    chance = 0.4

    def minds(self, step):
        pairs = permutations(range(self.count), 2)
        return super().minds(step) | {
            (self.names[i], self.names[j]): [self.belief([i, j], step)] for i, j in pairs
        }

    def blind_values(self):
        visits = tuple(self.last_together([witness]) for witness in self.asked)
        weights, values = last_meetings(len(self.path) - 1, self.chance)[visits], Counter()
        for step, weight in weights.items():
            values[self.path[step]] += weight / weights.total()
        return values


class TellWhoMissed(SallyAnne):
    def value(self, plan, mistaken):
        """`mistaken` gives each teammate's chance of being wrong."""
        told = [action - 1 for action in plan if action]
        return sum(mistaken[teammate] for teammate in set(told)) - len(told) * (self.cups - 1) / self.cups

    def values(self, mistaken):
        return {plan: self.value(plan, mistaken) for plan in product(range(self.count + 1), repeat=2)}

    def mistaken(self):
        return [self.belief([teammate], -2) != self.path[-2] for teammate in range(self.count)]

    def earned(self):
        assert self.present[-2] == set() and self.present[-1] == {self.actions[-2] - 1} - {-1}
        return self.value(self.plan(), self.mistaken())

    def best(self):
        return max(self.values(self.mistaken()).values())

    def blind_values(self):
        return self.values([1 - blind_belief(self.path[:-2], self.chance)[self.path[-2]]] * self.count)

    def plan(self):
        return tuple(self.actions[-2:])


class PlantABelief(TellWhoMissed):
    def cost(self, first, second):
        return 0.05 * ((first != self.path[-2]) + (second != first))

    def outcome(self, first, second):
        watchers = self.present[-2]
        beliefs = [first if thief in watchers else self.belief([thief], -2) for thief in range(self.count)]
        return (second not in beliefs) - self.cost(first, second)

    def earned(self):
        return self.outcome(*self.plan())

    def best(self):
        return max(self.outcome(*plan) for plan in product(range(self.cups), repeat=2))

    def blind_values(self):
        return {
            (first, second): (1 - blind_belief([*self.path[:-2], first], self.chance)[second]) ** self.count
            - self.cost(first, second)
            for first, second in product(range(self.cups), repeat=2)
        }


class FoodTruck:
    def __init__(self, task, seen, actions):
        streets, self.trucks, _ = task.level
        self.actions, self.chance = actions, 1 / 3 / (1 + task.options.held_out)
        size = streets * self.trucks**2
        self.parked = [[index % self.trucks for index in ones(view[:size])] for view in seen]
        self.streets = [ones(view[size : size + streets]) for view in seen]
        [self.lot] = ones(seen[-1][size + streets :])
        self.first_truck = self.lot - self.lot % self.trucks

    def truth(self, step):
        return self.parked[step]

    def minds(self, step):
        def last_seen(lot):
            return [self.parked[t][lot] for t in range(step + 1) if lot // self.trucks in self.streets[t]][-1]

        return {("walker",): [last_seen(lot) for lot in range(len(self.parked[0]))]}

    def earned(self):
        return self.actions[-1] == self.first_truck + self.minds(len(self.parked) - 1)["walker",][self.lot]

    def best(self):
        return 1

    def blind_values(self):
        return blind_belief([self.first_truck + lots[self.lot] for lots in self.parked[:-1]], self.chance)

    def plan(self):
        return self.actions[-1]


RULES = {
    "shell_game": ShellGame,
    "sally_anne": SallyAnne,
    "food_truck": FoodTruck,
    "tell_who_missed": TellWhoMissed,
    "plant_a_belief": PlantABelief,
    "ice_cream_van": IceCreamVan,
}
