"""The rules, and how a subject does on them."""
