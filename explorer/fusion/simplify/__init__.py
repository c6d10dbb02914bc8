"""Stage 2 and the start of stage 3: the rewrites inside each cluster, between its forming and its split."""
