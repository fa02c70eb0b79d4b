"""Who is fit to drive, when to let go, and where a proposal waits."""
