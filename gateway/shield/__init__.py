"""Judges actions and decides who drives. Arrays in, a decision out: no I/O, clock or asyncio."""
