"""What an operator does to a service: roll back, back up, look up, review, and set rules."""
