"""What a study's inputs hold, and what is wrong with them."""
