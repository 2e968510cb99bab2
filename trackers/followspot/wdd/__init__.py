"""WDD: tracking with weighted discriminative dictionaries (Zheng et al., 2019)."""
