"""The splitter, which cuts a cluster into areas. Each area becomes a kernel."""
