"""What people are told: reports, mails, the weekly digest and faults."""
