"""What every other package shares: facts, batches, time, units and errors. It imports none of them."""
