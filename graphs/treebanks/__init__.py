"""Readers and writers of CoNLL and bracket files, and the conversion of Stanford dependencies to UD."""
