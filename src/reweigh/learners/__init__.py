"""Regression and classification, with features and folds. Nothing here knows of policies."""
