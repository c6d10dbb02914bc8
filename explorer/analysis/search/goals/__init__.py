"""One file for each thing that flags are searched for."""
