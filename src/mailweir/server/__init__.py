"""`mailweir serve`: fronts on one event loop, a gateway that they share, and worker processes."""
