"""What the site computes while it is built. The pages in `docs/` call it from their `exec` blocks."""
