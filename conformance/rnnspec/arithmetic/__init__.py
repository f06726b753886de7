"""Precisions, balls, and expressions."""
