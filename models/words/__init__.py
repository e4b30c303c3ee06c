"""Word inputs: tables of vectors, and the files that they come from."""
