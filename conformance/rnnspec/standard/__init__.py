"""The pages of the standard, read into cells and variants."""
