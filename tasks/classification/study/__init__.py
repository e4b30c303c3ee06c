"""What a study of any classification task needs: its config, steps, estimates, tables and figures."""
