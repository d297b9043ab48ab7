"""Whole models and their input preparation."""
