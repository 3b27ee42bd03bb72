"""What users run: reading cohorts, analysing, training, evaluating and reporting."""
