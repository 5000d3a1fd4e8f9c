"""What a change would discard. `apply` warns of it, and the console asks before a save."""
