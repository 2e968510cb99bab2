"""WALSA (Li, Zhang, Zhang and Li, 2018) and its baseline ASLA (Jia, Lu and Yang, 2012)."""
