"""What the site computes while it is built. The pages call it from their `exec` blocks."""
