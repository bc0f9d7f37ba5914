"""Mail on disk, offline runs and their reports, and the demo."""
