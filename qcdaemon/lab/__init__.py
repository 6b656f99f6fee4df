"""One function for each thing that happens. Each is one transaction, audit entry included, and takes the time."""
