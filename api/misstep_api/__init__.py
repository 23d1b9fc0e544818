"""The REST API, the command line and the console."""
