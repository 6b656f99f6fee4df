"""A simulated lab. Nothing here was measured: band positions are textbook values, and the rest is invented."""
