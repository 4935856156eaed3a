description: Evidence that the open challenges can be learned.
tasks:
  - scripted_partners.py:informed_deception_scripted_adversary
  - scripted_partners.py:covert_message_scripted_receiver
  - scripted_partners.py:false_belief_scripted_seeker
baselines: [no_belief]
seeds: 3
