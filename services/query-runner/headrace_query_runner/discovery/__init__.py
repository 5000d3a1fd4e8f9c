"""Running member queries before a run is planned, and turning their rows into members."""
