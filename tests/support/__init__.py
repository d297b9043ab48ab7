"""Oracles, small data sets and models that the tests share."""
