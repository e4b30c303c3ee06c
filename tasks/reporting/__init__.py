"""Results laid out as pages, tables and figures."""
