"""Recipes, building, the locked file, and prediction."""
