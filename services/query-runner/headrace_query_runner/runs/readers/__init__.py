"""Who may read a run, and what a refusal may tell them."""
