"""Makes the cases that a subject is tried on, and shrinks those that fail."""
