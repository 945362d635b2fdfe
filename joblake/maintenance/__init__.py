"""Maintenance: compaction, retention, repairs, backups, migration and alerts."""
