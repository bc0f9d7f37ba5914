"""The journal: its logs, entries and snapshots, their stored formats, and its SQLite form."""
