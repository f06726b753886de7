"""The command line, the configuration, the Python interface and the reports."""
