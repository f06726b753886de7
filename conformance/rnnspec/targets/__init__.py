"""Turns a name, file, object or command into subjects: named arrays in, named arrays out."""
