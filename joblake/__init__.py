"""The joblake library: the lake, ingest, the build and reports."""
