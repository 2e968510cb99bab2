"""Sparse coding and subspace maths, as plain functions that need no tracker."""
