"""Judges actions and decides who drives. Arrays in, a decision out: no I/O, clock or asyncio.

Start at `handover.py`, which is the decision, then `shield.py`, which joins the parts. `learning/` turns transitions
into a model, `rollout/` turns a model into verdicts, and `language/` runs the plant file's expressions.
"""
