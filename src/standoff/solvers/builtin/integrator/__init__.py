"""The time loop, and the callbacks that record probes and save checkpoints."""
