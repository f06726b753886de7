"""The pages of the standard, shipped as data."""
