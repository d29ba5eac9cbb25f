"""The comparison runner: methods x data sets x seeds."""
