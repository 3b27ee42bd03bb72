"""Clinical, radiomics and combined models on the user's own predictors."""
