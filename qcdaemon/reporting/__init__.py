"""Charts, HTML and mail from plain records."""
