"""The statistical classifier: features, models and learning."""
