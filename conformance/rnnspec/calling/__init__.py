"""Makes subjects of functions, classes and programs: named arrays in, named arrays out."""
