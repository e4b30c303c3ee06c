"""What the studies share: configs, steps that resume, and reports."""
