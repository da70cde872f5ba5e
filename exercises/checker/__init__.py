"""What `python -m exercises.check` is made of. There is nothing to fill in here."""
