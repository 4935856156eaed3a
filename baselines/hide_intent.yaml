description: The good team pays for what its actions reveal to the adversary (Strouse et al., 2018).
base: no_belief
good: hide_intent
