"""What fills a row of a table, and what a bundle holds: ensembles, consensus and baselines."""
