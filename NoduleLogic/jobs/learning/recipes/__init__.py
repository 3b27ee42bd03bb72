"""For each kind of model: how its cohort is prepared, what is trained, and what its study compares."""
