"""Several models on one labelled cohort: `nodulesuite compare`."""
