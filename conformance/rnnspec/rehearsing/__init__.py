"""Finds calls that run, for a function or class that comes with no demo."""
