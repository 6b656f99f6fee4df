"""Verifying, exporting and backing up the records."""
