"""What a journal asks for beyond the results: the flow of cases, acquisition, sample size and checklists."""
