"""`followspot eval`: data sets, result files, parallel runs and reports."""
