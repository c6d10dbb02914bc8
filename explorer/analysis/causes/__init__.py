"""Where each op of one run ended up, and the cause of each cut. `why` and the searches build on it."""
