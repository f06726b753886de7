"""Turns files and notebooks into modules, and keeps the code in them from doing harm."""
