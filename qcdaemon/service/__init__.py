"""The running service: it watches the folders, keeps the schedule and sends the outbox."""
