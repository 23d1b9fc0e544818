"""Readers for trace files."""

from misstep_ingest.files.reading import FileReader, Problem, ReadOptions, Skipped, list_files, read_paths

__all__ = ["FileReader", "Problem", "ReadOptions", "Skipped", "list_files", "read_paths"]
