"""Bytes: files, tables, edits in place, and pickles that are read without being run."""
