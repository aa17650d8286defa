"""What the rules need to know: where files lie, and what each job depends on."""
