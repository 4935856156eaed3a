description: Plain MAPPO's search for the settings that every baseline shares on hanabi.
tasks: [hanabi]
# Each round changed some settings of the best so far, and is listed here whole.
baselines: [no_belief]
