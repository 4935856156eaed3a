"""The parts of the task `hanabi`: its rules, its reference script and its drawing."""
