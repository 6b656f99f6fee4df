"""Accounts, passwords and signatures."""
