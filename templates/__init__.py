"""Jinja templates and the stylesheet that reports, mails and pages share."""
