"""Stored models: their weights, their recipes and the configs that they come from."""
