description: Plain MAPPO and each rung's positive control, at the difficulties that the sweep `ladder` leaves out.
tasks: [shell_game, sally_anne, food_truck, tell_who_missed, plant_a_belief, ice_cream_van]
baselines:
  - no_belief
  - {base: nested_beliefs_1, tasks: [shell_game]}
  - {base: nested_beliefs_2, tasks: [sally_anne, food_truck, tell_who_missed, plant_a_belief]}
  - {base: nested_beliefs_3, tasks: [ice_cream_van]}
seeds: 3
compile: false
evaluation: {points: 0}
vary:
  task.difficulty: [1, 2, 4, 5]
