"""Sources, with their parameters, collections, steps and filters."""
