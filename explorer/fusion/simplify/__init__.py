"""Stage 2, `highlevelopt1`: the rewrites inside each cluster, between its forming and its split."""
