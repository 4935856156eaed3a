"""The one loop that plays episodes, and the players that act in it."""
