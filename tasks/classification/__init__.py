"""Training any encoder to classify sentences. A `Task` supplies all that is particular to one problem."""
