"""Adapters for agent frameworks and model clients. Import the module for the library that you use."""
