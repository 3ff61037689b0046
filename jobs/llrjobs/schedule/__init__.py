"""Finding new releases of simulations, scoring them and keeping a leaderboard."""
