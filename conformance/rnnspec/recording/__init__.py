"""Records what code computes while it runs, as a graph that can be replayed with other numbers."""
