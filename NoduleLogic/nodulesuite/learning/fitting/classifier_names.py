"""The classifiers on tables of features. Options and panels list them without importing scikit-learn."""

LOGISTIC = "logistic"
# By the word that chooses each.
CLASSIFIERS = {
    "svm": "SVM",
    LOGISTIC: "logistic regression",
    "xgboost": "XGBoost",
    "tree": "decision tree",
    "forest": "random forest",
    "mlp": "MLP",
}
