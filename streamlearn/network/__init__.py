"""Limits on connections, and the HTTP server: what every listener shares."""
