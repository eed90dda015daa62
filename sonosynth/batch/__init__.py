"""Running the commands over many cases: job files, plans, workers and reports."""
