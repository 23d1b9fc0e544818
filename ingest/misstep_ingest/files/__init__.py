"""Readers for trace files."""

from misstep_ingest.files.reading import Problem, ReadOptions, Skipped, list_files, read_paths

__all__ = ["Problem", "ReadOptions", "Skipped", "list_files", "read_paths"]
