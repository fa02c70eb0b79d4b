"""The shield at work: feeding it, refitting it, and surviving its faults."""
