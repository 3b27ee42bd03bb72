"""How well readers agree, from their outlines of the same nodules. Start reading at `run.py`."""
