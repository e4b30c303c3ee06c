"""Questions about a parse: c-command, subjects and their verbs, and control trees."""
