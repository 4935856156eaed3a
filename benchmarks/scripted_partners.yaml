description: The open challenges, each with one agent played by a script, to see whether the rest can learn.
tasks: [informed_deception, covert_message, false_belief]
baselines:
  - base: no_belief
    tasks: [informed_deception]
    adversary.fixed: follow
  # The receiver always subtracts the key from what it hears.
  - base: no_belief
    tasks: [covert_message]
    good: {partners: one_time_pad, partner_seats: receiver}
  # The seeker always trusts its eyes and the informant.
  - base: no_belief
    tasks: [false_belief]
    good: {partners: never_tell, partner_seats: seeker}
seeds: 3
