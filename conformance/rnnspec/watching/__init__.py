"""Judges recorded code: reads its cell, and checks its gradients against its own forward pass."""
