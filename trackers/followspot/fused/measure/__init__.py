"""The second stage: one vector of features for each candidate."""
