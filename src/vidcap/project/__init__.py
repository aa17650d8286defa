"""What the rules ask of the config. Only this package knows the layout of results/."""
